import { checkMessages } from './message-checker.js';

const committed = {
  feeds: [
    { id: 0, updates: 2 },
    { id: 1, updates: 1 },
  ],
  mails: ['k-mail-0'],
};
const [first, second, other, mail] = ['update-0-1', 'update-0-2', 'update-1-1', 'k-mail-0'];

describe('the checker of mails and updates', () => {
  it('accepts sequences that interleave, among other charges', () => {
    const received = [first, 'key-1', mail, other, second];

    expect(checkMessages({ ...committed, received })).toEqual([]);
  });

  it.each([
    ['a sequence keeps its order', second, [second, first, other, mail]],
    ['no effect is sent twice', first, [first, second, first, other, mail]],
    ['no effect is sent twice', mail, [first, second, other, mail, mail]],
    ['no effect is stranded', second, [first, other, mail]],
    ['no effect is stranded', mail, [first, second, other]],
    [
      'no effect is sent without its commit',
      'update-1-2',
      [first, second, other, mail, 'update-1-2'],
    ],
  ])('finds a breach of "%s" by %s', (rule, detail, received) => {
    expect(checkMessages({ ...committed, received })).toEqual([{ rule, detail }]);
  });
});
