// The suite has two parts: `npm test` needs only Node, and `npm run test:servers` runs the rest.
// Both load every file. What a part leaves out is decided from the tests that the file has declared.

const DATABASES = { node: 'sqljs', servers: 'postgres,mariadb,mysql,better-sqlite3' };

/** How `describeEach` and `describeWith` end the title of a block. */
const DATABASE_LABEL = /(?<= \()(postgres|mariadb|mysql|sqljs|better-sqlite3)(?=(, \w+)?\)$)/;
const TARGET_LABEL = / \((postgres|mariadb|mysql|sqljs|better-sqlite3)(, \w+)?\)$/;
const PROGRAM_LABEL = / \(with [^)]+\)$/;

/** Tells the tests which part runs. A run that names its databases and no part belongs to neither. */
export function choosePart() {
  if (!process.env.TEST_DATABASES) process.env.TEST_PART ||= 'node';
  process.env.TEST_DATABASES ||= DATABASES[process.env.TEST_PART];
}

function testsIn(block, titles = []) {
  return block.children.flatMap((child) => {
    if (child.children) return testsIn(child, [...titles, child.name]);
    return {
      isOnFastify: titles.some((title) => title.endsWith(', fastify)')),
      database: titles.map((title) => title.match(DATABASE_LABEL)?.[1]).findLast(Boolean),
      needsProgram: titles.some((title) => PROGRAM_LABEL.test(title)),
      name: [...titles.map((title) => title.replace(DATABASE_LABEL, '')), child.name].join('\n'),
      title: [...titles.map((title) => title.replace(TARGET_LABEL, '')), child.name].join('\n'),
      remove: () => block.children.splice(block.children.indexOf(child), 1),
    };
  });
}

/** Takes the tests that would show nothing new out of a file's tree of blocks. */
export function removeRepeats(root, { dialect, family, once }, env = process.env) {
  const isSecondPart = env.TEST_PART === 'servers';
  if (!isSecondPart && !env.TEST_PACKAGE) return;

  const tests = testsIn(root);
  const onPostgres = new Set(
    tests.filter(({ database }) => database === 'postgres').map(({ name }) => name),
  );
  // `npm test` runs these on sql.js, under both platforms.
  const onSqlite = new Set(
    tests.filter(({ database }) => database === 'better-sqlite3').map(({ title }) => title),
  );
  const isRepeat = ({ database, isOnFastify, needsProgram, name, title }) => {
    if (!database) return once && isSecondPart && !needsProgram;
    if (database === 'postgres') return isOnFastify && onSqlite.has(title);
    return !dialect && !(family && database === 'mysql') && onPostgres.has(name);
  };
  for (const test of tests.filter(isRepeat)) test.remove();
}
