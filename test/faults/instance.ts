import { Agent, request } from 'node:http';
import { text } from 'node:stream/consumers';
import { type AppProcess, startProcess } from '../support/app-process.js';
import { ACCOUNT_HEADER } from '../support/http-client.js';
import type { Platform } from '../support/targets.js';
import type { FixtureInput } from './payments.js';
import type { WireTap } from './wire-tap.js';

export interface Answer {
  status: number;
  body: string;
  replayed: boolean;
}

interface Message {
  headers?: object;
  body?: string;
  /** Milliseconds after which the client hangs up. */
  patience?: number;
}

/** One of the fleet's places, filled by one process after another. */
export class Instance {
  process!: AppProcess;
  ready!: Promise<void>;
  isRunning = false;
  /** Whether a load balancer would send it traffic while it runs. */
  isInRotation = true;
  /** How many requests await its answer. */
  requests = 0;
  /** How a process ended that nobody had ended. */
  readonly crashes: string[] = [];
  private agent!: Agent;

  constructor(
    readonly tap: WireTap,
    private readonly fixture: string,
    private readonly platform: Platform,
    readonly input: FixtureInput,
  ) {}

  get serving(): boolean {
    return this.isRunning && this.isInRotation;
  }

  start(overrides?: FixtureInput): Promise<void> {
    this.ready = this.launch({ ...this.input, ...overrides });
    // Whoever needs the instance next awaits it, and learns of a failure then.
    this.ready.catch(() => undefined);
    return this.ready;
  }

  /** Takes it out of the rotation and signals it. */
  stop(signal: NodeJS.Signals = 'SIGKILL'): Promise<unknown> {
    this.isRunning = false;
    // An idle connection would keep a graceful shutdown waiting.
    this.agent.maxFreeSockets = 0;
    for (const socket of Object.values(this.agent.freeSockets).flat()) socket?.destroy();
    return this.process.kill(signal);
  }

  /** `kill -9`. It resolves once the process is dead, and the next one starts meanwhile. */
  async restart(): Promise<void> {
    await this.ready;
    await this.stop();
    void this.start();
  }

  /** `undefined` where no whole answer came. */
  request(method: string, path: string, message: Message = {}): Promise<Answer | undefined> {
    const { headers, body, patience = 15_000 } = message;
    this.requests++;
    return new Promise<Answer>((resolve, reject) => {
      const outgoing = request(this.process.url + path, {
        method,
        agent: this.agent,
        headers: { ...headers, [ACCOUNT_HEADER]: 'alice' },
      });
      const timer = setTimeout(() => outgoing.destroy(new Error('The client hung up.')), patience);
      outgoing.on('close', () => clearTimeout(timer));
      outgoing.on('error', reject).on('response', (response) => {
        const replayed = response.headers['idempotent-replayed'] === 'true';
        text(response).then(
          (body) => resolve({ status: response.statusCode!, body, replayed }),
          reject,
        );
      });
      outgoing.end(body);
    })
      .catch(() => undefined)
      .finally(() => this.requests--);
  }

  private async launch(input: FixtureInput): Promise<void> {
    const { fixture, tap, platform } = this;
    const child = await startProcess(fixture, { database: tap, platform, input });
    this.process = child;
    this.agent = new Agent({ keepAlive: true });
    this.isRunning = true;
    void child.exited.then((how) => {
      if (this.process !== child || !this.isRunning) return;
      this.isRunning = false;
      this.crashes.push(`A process exited by itself (${how}): ${child.output.slice(-2000)}`);
    });
  }
}
