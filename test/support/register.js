// Lets plain node run TypeScript: node --import ./test/support/register.js script.ts
import module from 'node:module';

// Node 20 has no compile cache.
module.enableCompileCache?.();
module.register('./runner/loader.js', import.meta.url);
