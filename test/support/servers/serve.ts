// Keeps the test servers running until interrupted, so that each run of the tests need not start them.
import { provideDatabases } from '../provide-databases.js';
import { urlVariable } from '../targets.js';

const { servers, skipped, stop } = await provideDatabases();
for (const reason of skipped) console.error(`Skipped ${reason}.`);
for (const { name, url } of servers) console.log(`export ${urlVariable(name)}=${url}`);
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, stop);
