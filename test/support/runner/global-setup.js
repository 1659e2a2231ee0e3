import '../register.js';

export default async function setUp() {
  // A static import would be resolved before the loader is registered.
  const { provideDatabases } = await import('../provide-databases.js');
  globalThis.providedDatabases = await provideDatabases();
}
