import type { UpgradedShop } from './upgraded-shop.js';

type Expected = [operation: string, key: string, status: string, isListed: boolean];

const IN_FORMAT_1: Expected[] = [
  ['payments', 'paid', 'done', false],
  ['payments', 'confirmed', 'done', false],
  ['payments', 'declined', 'declined', true],
  ['payments', 'lost', 'unknown', true],
  ['payments', 'waiting', 'unknown', true],
  ['payments', 'settled', 'done', false],
  ['payments', 'authorized', 'done', false],
  ['reviewed', 'held', 'held', true],
  ['reviewed', 'in-gap', 'held', true],
  ['reviewed', 'happened', 'done', false],
  ['reviewed', 'dismissed', 'done', false],
  ['calls', 'call-declined', 'declined', false],
  ['calls', 'call-lost', 'unknown', true],
];

const ADDED_IN_FORMAT_2: Expected[] = [
  ['payments', 'delayed', 'waiting', false],
  ['payments', 'mistaken', 'declined', true],
  ['cards', 'card-declined', 'declined', false],
  ['reviewed', 'never-ran', 'may_run', false],
  ['calls', 'corrected', 'partial', true],
];

/** What support staff are shown of the operations that a released commit stored. */
export function describeConsole({ shop }: UpgradedShop): void {
  const { format } = shop.edition;
  const expected = [...IN_FORMAT_1, ...(format >= 2 ? ADDED_IN_FORMAT_2 : [])];
  const historyOf = async (operation: string, key: string) =>
    (await shop.ledger.history({ account: 'alice', operation, key }))!;

  describe('the console', () => {
    it('gives each operation its status, and lists it under that if it needs a person', async () => {
      const shown: Expected[] = [];
      for (const [operation, key] of expected) {
        const { id, status } = await historyOf(operation, key);
        const { operations } = await shop.ledger.list({ status });
        shown.push([operation, key, status, operations.some((each) => each.id === id)]);
      }

      expect(shown).toEqual(expected);
    });

    it('lets a person find that a request which was only ever held never ran', async () => {
      const { requests } = await historyOf('reviewed', 'in-gap');

      expect(requests[0].actions.map(({ action }) => action)).toContain('never_ran');
    });

    it('finds an operation however its id is typed, and by its title', async () => {
      const found = async (text: string) =>
        (await shop.ledger.search(text)).found.map(({ operation }) => operation.businessId);

      expect(await found('Ali Call Lost')).toEqual(['call-lost']);
      if (format >= 2) expect(await found('zoe mistaken')).toEqual(['mistaken']);
    });
  });
}
