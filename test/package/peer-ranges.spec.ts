import { readFileSync } from 'node:fs';
import { stacks } from './stacks.js';

const { peerDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
const { packages } = JSON.parse(readFileSync('package-lock.json', 'utf8'));

it.each(Object.keys(peerDependencies).filter((name) => peerDependencies[name] !== '*'))(
  'has each lower bound of %s in a stack or the lock file',
  (name) => {
    const lowerBounds = peerDependencies[name].match(/\d+\.\d+\.\d+/g);
    const stacked = Object.values(stacks).map(({ versions }) => versions[name]);
    const tested = [...stacked, packages[`node_modules/${name}`].version];

    expect(tested).toEqual(expect.arrayContaining(lowerBounds));
  },
);
