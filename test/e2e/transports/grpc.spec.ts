import { credentials, loadPackageDefinition, Metadata, status } from '@grpc/grpc-js';
import { loadSync } from '@grpc/proto-loader';
import { Controller } from '@nestjs/common';
import { GrpcMethod, GrpcStreamMethod, RpcException, Transport } from '@nestjs/microservices';
import { IdempotencyError, Idempotent } from 'nestjs-typeorm-idempotency';
import { expireKey } from 'nestjs-typeorm-idempotency/testing';
import { fileURLToPath } from 'node:url';
import { concatMap, of } from 'rxjs';
import { databases, freePort, Gate, startApp, until, useApp } from '../../support/index.js';
import { Payment, Payments } from './payments.js';

const protoPath = fileURLToPath(new URL('./payments.proto', import.meta.url));

@Controller()
class PaymentsController {
  constructor(private readonly payments: Payments) {}

  @GrpcMethod('Payments', 'Pay')
  @Idempotent('pay', { record: () => true })
  pay({ ref }) {
    return this.payments.make(ref);
  }

  @GrpcMethod('Payments', 'Settle')
  @Idempotent('settle', { ledger: { id: (order) => order.ref }, afterWindow: 'reconcile' })
  settle({ ref }) {
    return this.payments.make(ref);
  }

  @GrpcMethod('Payments', 'PayInParts')
  @Idempotent('pay-in-parts')
  payInParts({ ref }) {
    return of(1, 2).pipe(concatMap(() => this.payments.make(ref)));
  }
}

describe('gRPC', () => {
  let client;
  const app = useApp(
    { database: databases[0] },
    {
      entities: [Payment],
      controllers: [PaymentsController],
      providers: [Payments],
      idempotency: { account: () => 'shop' },
      async configure(nest) {
        const url = `127.0.0.1:${await freePort()}`;
        const options = { url, package: 'payments', protoPath };
        await nest.connectMicroservice({ transport: Transport.GRPC, options }).listen();
        const { payments } = loadPackageDefinition(loadSync(protoPath));
        client = new payments['Payments'](url, credentials.createInsecure(), {
          'grpc.enable_http_proxy': 0,
        });
      },
    },
  );
  afterAll(() => client.close());

  function keyed(...keys: string[]) {
    const metadata = new Metadata();
    for (const key of keys) metadata.add('idempotency-key', key);
    return metadata;
  }
  const call = (method: string, order: object, ...keys: string[]) =>
    new Promise<Record<string, never>>((resolve) => {
      client[method](order, keyed(...keys), (error, receipt) => resolve(error ?? receipt));
    });
  const refusalIn = ({ code, metadata }) => [status[code], ...metadata.get('idempotency-code')];
  const then = (step: () => unknown) => app.nest.get(Payments).script.push(step);

  it('replays a reply and writes once', async () => {
    const order = { ref: 'a', cents: '9007199254740993' };
    const first = await call('Pay', order, 'a');
    expect(first).toEqual({ id: expect.any(Number) });
    expect(await call('Pay', order, 'a')).toEqual(first);
    expect(await app.count(Payment, { ref: 'a' })).toBe(1);
  });

  it('gives each refusal a status and its code', async () => {
    const gate = new Gate();
    then(() => gate.pass());
    const first = call('Pay', { ref: 'b' }, 'b');
    await gate.reached;
    const running = await call('Pay', { ref: 'b' }, 'b');
    gate.open();
    await first;
    await call('Settle', { ref: 'b' }, 'b');

    const refusals = [
      running,
      await call('Pay', { ref: 'b' }),
      await call('Pay', { ref: 'b' }, 'b', 'twice'),
      await call('Pay', { ref: 'other' }, 'b'),
      await call('Settle', { ref: 'b' }, 'another'),
    ];
    expect(refusals.map(refusalIn)).toEqual([
      ['ABORTED', 'idempotency_key_in_progress'],
      ['INVALID_ARGUMENT', 'idempotency_key_required'],
      ['INVALID_ARGUMENT', 'invalid_idempotency_key'],
      ['FAILED_PRECONDITION', 'idempotency_key_reused'],
      ['ALREADY_EXISTS', 'idempotency_operation_exists'],
    ]);
    expect(running.details).toMatch(/^idempotency_key_in_progress: \w/);
  });

  it.each([
    ['UNAVAILABLE', 'idempotency_busy'],
    ['INTERNAL', 'idempotency_outcome_unknown'],
  ] as const)('gives %s for %s', async (name, code) => {
    then(() => Promise.reject(new IdempotencyError(code, 'From a nested run().')));
    expect(refusalIn(await call('Pay', { ref: code }, code))).toEqual([name, code]);
  });

  it("sends a late call the ledger's status", async () => {
    await call('Settle', { ref: 'late' }, 'late');
    await expireKey(app.nest, { account: 'shop', operation: 'settle', key: 'late' });
    const error = await call('Settle', { ref: 'late' }, 'late');

    expect(refusalIn(error)).toEqual(['FAILED_PRECONDITION', 'idempotency_key_expired']);
    expect(JSON.parse(error.metadata.get('idempotency-status-bin'))).toMatchObject({
      state: 'completed',
    });
  });

  it('replays a recorded error with its status and metadata', async () => {
    const metadata = keyed('echo');
    const declined = { code: status.PERMISSION_DENIED, message: 'Declined', metadata };
    then(() => Promise.reject(new RpcException(declined)));
    for (const _ of [1, 2]) {
      const error = await call('Pay', { ref: 'declined' }, 'declined');
      expect(error).toMatchObject({ code: status.PERMISSION_DENIED, details: 'Declined' });
      expect(error.metadata.get('idempotency-key')).toEqual(['echo']);
    }
  });

  it('replays a stream of replies, and refuses one in the same way', async () => {
    const stream = (ref: string) => client.PayInParts({ ref }, keyed('parts')).toArray();
    const first = await stream('parts');
    expect(first).toHaveLength(2);
    expect(await stream('parts')).toEqual(first);
    expect(await stream('other').catch(refusalIn)).toEqual([
      'FAILED_PRECONDITION',
      'idempotency_key_reused',
    ]);
  });

  it('finishes the handler of a call that is cancelled', async () => {
    const gate = new Gate();
    then(() => gate.pass());
    const stream = client.PayInParts({ ref: 'cancelled' }, keyed('cancelled'));
    const ended = stream.toArray().catch(({ code }) => code);
    await gate.reached;
    stream.cancel();
    expect(await ended).toBe(status.CANCELLED);
    // A later call on the same connection is answered after the server has seen the cancellation.
    await call('Pay', {});
    gate.open();

    await until(async () => expect(await app.count(Payment, { ref: 'cancelled' })).toBe(2));
  });
});

it('refuses to boot with a gRPC stream, whose messages no fingerprint would cover', async () => {
  @Controller()
  class Uploads {
    @Idempotent('upload')
    @GrpcStreamMethod()
    upload() {}
  }

  await expect(startApp({ database: 'sqljs' }, { controllers: [Uploads] })).rejects.toThrow(
    /Uploads.upload is @Idempotent, but receives a stream/,
  );
});
