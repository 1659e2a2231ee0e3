// What ts-jest or @swc/jest does for a team.
import { transformSync } from '@swc/core';
import { swcOptions } from '../../support/runner/typescript.js';

export default {
  process(source, filename, { supportsStaticESM }) {
    const module = supportsStaticESM ? { type: 'es6' } : { type: 'commonjs' };
    return transformSync(source, { ...swcOptions, filename, module, sourceMaps: true });
  },
};
