import { dirname, join, relative, resolve, sep } from 'node:path';

const lib = join(import.meta.dirname, '../lib');

/** A folder of lib/ imports only from itself and from those before it. So `core` knows no feature. */
const LAYERS = [
  'protocol',
  'core',
  'core/operation',
  'core/delivery',
  'core/dialects',
  'core/transaction',
  'core/database',
  'core/keys',
  'core/leases',
  'core/attempt',
  'core/publishers',
  'core/transports',
  'core/discovery',
  'migrations',
  'ledger',
  'outbox',
  'console',
  'client',
  'testing',
];

/** These run where Nest and TypeORM are not installed. */
const STANDALONE = ['protocol', 'client'];
const FRAMEWORK = /^(@nestjs\/|(typeorm|rxjs|reflect-metadata)($|\/))/;

/** Files at the root of lib/ wire the rest together, so they may import from every folder. */
function place(path) {
  const [first, second] = relative(lib, dirname(path)).split(sep);
  const name = first === 'core' && second ? `core/${second}` : first;
  const rank = LAYERS.indexOf(name);
  return { name, rank: rank < 0 ? LAYERS.length - 1 : rank, unlisted: rank < 0 && name !== '' };
}

function fault(file, specifier) {
  const from = place(file);
  const standalone = STANDALONE.includes(from.name);
  if (/^nestjs-typeorm-idempotency($|\/)/.test(specifier)) {
    return 'Import the file by its relative path: the name resolves to a second copy of the package.';
  }
  if (!specifier.startsWith('.')) {
    return standalone && FRAMEWORK.test(specifier) && `${from.name} must run without ${specifier}.`;
  }
  const to = place(resolve(dirname(file), specifier));
  if (to.name === '..') return 'Only lib/ is published, so it imports nothing from outside itself.';
  if (standalone && ![from.name, 'protocol'].includes(to.name)) {
    return `${from.name} must run without Nest and TypeORM, so it may not import from ${to.name}.`;
  }
  return (
    to.rank > from.rank &&
    `${from.name} may not import from ${to.name || 'the root'}. Declare an interface here and let the module wire it.`
  );
}

export const importDirection = {
  meta: { type: 'problem', schema: [] },
  create(context) {
    const check = ({ source }) => {
      const message = typeof source?.value === 'string' && fault(context.filename, source.value);
      if (message) context.report({ node: source, message });
    };
    return {
      Program(node) {
        const { name, unlisted } = place(context.filename);
        const message = `Give lib/${name} its place in scripts/import-direction.js.`;
        if (unlisted) context.report({ node, message });
      },
      ImportDeclaration: check,
      ImportExpression: check,
      ExportAllDeclaration: check,
      ExportNamedDeclaration: check,
      TSImportType: check,
    };
  },
};
