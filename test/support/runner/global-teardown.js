export default async function tearDown() {
  const { names, skipped, stop } = globalThis.providedDatabases;
  await stop();
  console.log(`Databases: ${names.join(', ')}.`);
  for (const reason of skipped) console.log(`Skipped ${reason}.`);
}
