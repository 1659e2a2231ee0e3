import { Exclude, Expose, instanceToPlain } from 'class-transformer';
import { IdempotencyService } from 'nestjs-typeorm-idempotency';
import { databases, useApp } from '../../support/index.js';
import { storedText } from './stored-text.js';

class Person {
  name = 'Ada';
  @Exclude() password = 'hidden';
  @Exclude({ toClassOnly: true }) role = 'owner';
}

class Employee extends Person {
  @Expose({ groups: ['payroll'] }) salary = 'hidden';
}

@Exclude()
class Card {
  @Expose() last4 = '4242';
  number = 'hidden';
}

describe('the result of run()', () => {
  const app = useApp({ database: databases[0] });

  it('has no property that a serializer would have hidden', async () => {
    const result = { staff: [new Employee()], card: new Card() };
    const job = { account: 'alice', operation: 'hire', key: 'k' };
    const returned = await app.nest.get(IdempotencyService).run(job, () => result);

    expect(returned).toEqual(instanceToPlain(result));
    const table = await storedText(app.dataSource, job);
    expect(table).toContain('4242');
    expect(table).not.toContain('hidden');
  });
});
