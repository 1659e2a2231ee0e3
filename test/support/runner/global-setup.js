import { provideDatabases } from '../provide-databases.js';

export default async function setUp() {
  const { names, skipped, stop } = await provideDatabases();
  return async () => {
    await stop();
    console.log(`Databases: ${names.join(', ')}.`);
    for (const reason of skipped) console.log(`Skipped ${reason}.`);
  };
}
