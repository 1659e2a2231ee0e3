// Runs the files that runner.js sends with jest-circus, Jest's test framework, on Node's own modules.
import '../register.js';
import circus from 'jest-circus/runner';
import { ModuleMocker } from 'jest-mock';
import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';
import { removeRepeats } from './parts.js';

const require = createRequire(import.meta.url);

/** What jest-circus asks of Jest's module system. */
const runtime = {
  // It keeps a file's tests in its module and its listeners in a global, so each file gets new ones.
  requireInternalModule(path) {
    delete require.cache[path];
    delete globalThis[Symbol.for('EVENT_HANDLERS')];
    return require(path);
  },
  requireModule: require,
  unstable_shouldLoadAsEsm: () => true,
  unstable_importModule: (path) => import(pathToFileURL(path)),
  setGlobalsForRuntime() {},
  enterTestCode() {},
  leaveTestCode() {},
};

/** After one timeout the rest of a file is skipped, since each of its tests might take as long. */
let hasTimedOut = false;

function limitTime({ name, test, hook, error }, { testTimeout }) {
  if (name === 'test_fn_start' || name === 'hook_start') {
    const step = hook ? `${hook.type} of "${hook.parent.name}"` : `"${test.name}"`;
    process.send({ step, timeout: (hook ?? test).timeout ?? testTimeout });
  }
  if (typeof error === 'string' && error.startsWith('Exceeded timeout')) hasTimedOut = true;
  if (name === 'test_start' && hasTimedOut) test.mode = 'skip';
}

async function runFile({ globalConfig, config, path, membership }) {
  globalThis.jest = new ModuleMocker(globalThis);
  const environment = {
    global: globalThis,
    handleTestEvent(event, state) {
      if (event.name === 'run_start') removeRepeats(state.rootDescribeBlock, membership);
      limitTime(event, state);
    },
  };

  const start = Date.now();
  const result = await circus.default(globalConfig, config, environment, runtime, path);
  const end = Date.now();
  const slow = (end - start) / 1000 > config.slowTestThreshold;
  Object.assign(result.perfStats, { start, end, runtime: end - start, slow });

  // A file may have no test for the databases of this run, which Jest would take for a mistake.
  if (result.testResults.length === 0 && !result.testExecError) {
    const title = 'has no test for this run';
    const placeholder = { title, fullName: title, ancestorTitles: [], failureMessages: [] };
    return { ...result, skipped: true, testResults: [{ ...placeholder, status: 'skipped' }] };
  }
  // These hold the compared values, which may be impossible to send. The messages describe them.
  for (const test of result.testResults) test.failureDetails = [];
  return result;
}

process.setSourceMapsEnabled(true);
process.on('disconnect', () => process.exit());
process.on('message', (job) =>
  runFile(job).then(
    (result) => process.send({ result, hasTimedOut }),
    (error) => process.send({ error: { message: String(error), stack: error?.stack } }),
  ),
);
