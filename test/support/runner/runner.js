// Jest's own runner gives each file a sandbox, and so loads Nest and TypeORM again for each, which
// takes longer than most files do. This one hands file after file to a few plain Node processes.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';

/** Added to a test's timeout, which a process with a blocked event loop cannot enforce by itself. */
const GRACE = 30_000;

class Worker {
  #child = fork(new URL('./worker.js', import.meta.url), { serialization: 'advanced' });
  #exit = once(this.#child, 'exit');

  get isAlive() {
    return this.#child.connected;
  }

  async run(job) {
    const death = this.#exit.then(([code, signal]) => {
      throw new Error(`The process of this file ended with ${signal ?? `exit code ${code}`}.`);
    });
    const { result, error, hasTimedOut } = await Promise.race([this.#answerTo(job), death]);
    // What a test that timed out has left running would disturb the next file.
    if (hasTimedOut) await this.stop();
    if (error) throw error;
    return result;
  }

  async stop() {
    if (this.isAlive) this.#child.disconnect();
    const timer = setTimeout(() => this.#child.kill('SIGKILL'), GRACE);
    await this.#exit;
    clearTimeout(timer);
  }

  #answerTo(job) {
    return new Promise((resolve) => {
      let timer;
      const onMessage = (message) => {
        clearTimeout(timer);
        if (!message.step) return resolve(message, this.#child.off('message', onMessage));
        const error = new Error(`The process of this file hung in: ${message.step}`);
        const giveUp = () => resolve({ error, hasTimedOut: true });
        timer = setTimeout(giveUp, message.timeout + GRACE).unref();
      };
      this.#child.on('message', onMessage).send(job);
      onMessage({ step: 'loading it', timeout: job.globalConfig.testTimeout });
    });
  }
}

export default class Runner {
  #globalConfig;
  #suites;

  constructor(globalConfig, _context, suites) {
    this.#globalConfig = globalConfig;
    this.#suites = suites;
  }

  /** Whether the file is in each of the suites of jest.config.js. */
  #membershipOf({ path, context }) {
    const holdsFile = (start) => path.startsWith(join(context.config.rootDir, 'test', start));
    return Object.fromEntries(
      Object.entries(this.#suites).map(([name, paths]) => [name, paths.some(holdsFile)]),
    );
  }

  async runTests(files, watcher, onStart, onResult, onFailure) {
    const globalConfig = this.#globalConfig;
    const queue = [...files];

    const run = async (worker, file) => {
      await onStart(file);
      const job = { globalConfig, config: file.context.config, path: file.path };
      await worker.run({ ...job, membership: this.#membershipOf(file) }).then(
        (result) => onResult(file, result),
        (error) => onFailure(file, error),
      );
    };

    const workThroughQueue = async () => {
      let shared;
      while (queue.length > 0 && !watcher.isInterrupted()) {
        const file = queue.shift();
        if (this.#membershipOf(file).isolated) {
          const own = new Worker();
          await run(own, file);
          await own.stop();
        } else {
          if (!shared?.isAlive) shared = new Worker();
          await run(shared, file);
        }
      }
      await shared?.stop();
    };

    await Promise.all(Array.from({ length: globalConfig.maxWorkers }, workThroughQueue));
  }
}
