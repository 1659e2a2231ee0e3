import { gzipSync } from 'node:zlib';
import { bundleClient } from './bundle.js';

it('takes at most 6.5 kB, minified and gzipped, and holds only the client and the protocol', async () => {
  const { code, sources } = await bundleClient();

  expect(gzipSync(code).length).toBeLessThanOrEqual(6500);
  expect(sources.filter((path) => !/^lib\/(client|protocol)\//.test(path))).toEqual([]);
});
