import { Queue } from 'bullmq';
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { IdempotencyService } from 'nestjs-typeorm-idempotency';
import { Column, Entity, PrimaryGeneratedColumn } from 'typeorm';
import {
  Daemon,
  databases,
  describeWith,
  freePort,
  Gate,
  until,
  useApp,
} from '../../support/index.js';
import { loadRecipe } from './load.js';

@Entity()
class Invoice {
  @PrimaryGeneratedColumn() id: number;
  @Column('varchar') month: string;
}

describeWith(['redis-server', 'redis-cli'], "the manual's BullMQ worker", (program, cli) => {
  const app = useApp({ database: databases[0] }, { entities: [Invoice] });
  /** What the next runs do after their write. */
  const steps: (() => unknown)[] = [];
  let redis: Daemon;
  let queue: Queue;
  let worker;

  beforeAll(async () => {
    const connection = { host: '127.0.0.1', port: await freePort() };
    const port = String(connection.port);
    redis = new Daemon();
    await redis.start({
      program,
      args: ['--bind', connection.host, '--port', port, '--save', ''],
      ready: () => promisify(execFile)(cli, ['-p', port, 'ping']),
    });
    const save = async (invoice) => {
      const saved = await app.dataSource.getRepository(Invoice).save(invoice);
      await steps.shift()?.();
      return saved;
    };
    const idempotency = app.nest.get(IdempotencyService);
    const declared = { connection, idempotency, invoices: { save } };
    ({ worker } = await loadRecipe('jobs.md', 'new Worker', declared));
    worker.concurrency = 2;
    queue = new Queue('invoices', { connection });
  });
  afterAll(async () => {
    await worker?.close();
    await queue?.close();
    await redis?.stop();
  });

  const add = (month: string) =>
    queue.add('issue', { account: 'alice', month }, { attempts: 100, backoff: 50 });
  async function resultOf({ id }) {
    await until(async () => expect(await queue.getJobState(id)).toBe('completed'));
    return (await queue.getJob(id))!.returnvalue;
  }

  it('keeps nothing of a try that failed, and replays a job that is delivered again', async () => {
    steps.push(() => Promise.reject(new Error('The printer is down.')));
    const job = await add('2026-01');
    const first = await resultOf(job);
    await job.retry('completed');

    expect(await resultOf(job)).toEqual(first);
    expect(await app.count(Invoice, { month: '2026-01' })).toBe(1);
  });

  it('gives the duplicate of a running job its result in the end', async () => {
    const gate = new Gate();
    steps.push(() => gate.pass());
    const first = await add('2026-02');
    await gate.reached;
    const refused = new Promise((resolve) => worker.once('failed', (_, error) => resolve(error)));
    const duplicate = await add('2026-02');
    const error = await refused;
    gate.open();

    expect(error).toMatchObject({ code: 'idempotency_key_in_progress' });
    expect(await resultOf(duplicate)).toEqual(await resultOf(first));
    expect(await app.count(Invoice, { month: '2026-02' })).toBe(1);
  });
});
