import { Controller, HttpCode, Post, VersioningType } from '@nestjs/common';
import {
  ApiHeader,
  ApiProperty,
  ApiResponse,
  DocumentBuilder,
  SwaggerModule,
} from '@nestjs/swagger';
import { Idempotent } from 'nestjs-typeorm-idempotency';
import { usePayments } from '../contract/keys/payments-fixture.js';
import { startApp } from '../support/index.js';

class Receipt {
  @ApiProperty({ type: Number })
  id!: number;
}

@Controller()
@ApiResponse({ status: 400, description: 'No such tab' })
class DocumentedController {
  @Post('documented')
  @Idempotent('documented')
  @HttpCode(202)
  @ApiHeader({ name: 'idempotency-key', description: 'Your order number' })
  @ApiResponse({ status: 202, description: 'Taken', type: Receipt })
  @ApiResponse({ status: 422, description: 'Out of stock', type: Receipt })
  documented() {
    return { id: 1 };
  }

  @Post('odd')
  @Idempotent('odd', { window: '36h' })
  odd() {
    return 'paid';
  }

  @Post('booked')
  @Idempotent('booked', {
    afterWindow: 'hold',
    fingerprint: ({ body }) => body.amount,
    record: (status) => status === 402,
    ledger: { id: ({ body }) => body.order, retention: { afterRelease: '30d' } },
  })
  booked() {
    return 'booked';
  }

  @Post('guest')
  @Idempotent('guest', { account: 'anonymous', header: 'Token', keyPattern: /^\S+$/, wait: '2s' })
  guest() {}

  @Post('webhook')
  @Idempotent('webhook', { key: ({ body }) => body.id })
  webhook() {
    return 'seen';
  }
}

describe('the OpenAPI document', () => {
  const app = usePayments({ database: 'sqljs' }, { controllers: [DocumentedController] });
  const paths = () => SwaggerModule.createDocument(app.nest, new DocumentBuilder().build()).paths;
  const codes = ({ content }) => content['application/problem+json'].schema.properties.code.enum;

  it('gives the header, the window, the replay header and the problems', () => {
    const { parameters, responses, ...operation } = paths()['/pay'].post;

    expect(parameters).toEqual([
      {
        name: 'Idempotency-Key',
        in: 'header',
        required: false,
        description: expect.stringContaining('For 1 day from its commit'),
        schema: { type: 'string', pattern: '^[A-Za-z0-9_-]{1,255}$' },
      },
    ]);
    expect(Object.keys(responses[201].headers)).toEqual(['Idempotent-Replayed']);
    expect(codes(responses[409])).toEqual(['idempotency_key_in_progress']);
    expect(Object.keys(responses[409].headers)).toEqual(['Retry-After']);
    expect(codes(responses[422])).toEqual(['idempotency_key_reused']);
    expect(codes(responses[400])).not.toContain('idempotency_key_required');
    expect(operation['x-idempotency'].window.duration).toBe(86_400_000);
  });

  it.each(['/required', '/booked'])(
    'tells of a spent key and an answer that is not kept on %s',
    (path) => {
      const { responses } = paths()[path].post;

      expect(codes(responses[410])).toEqual(['idempotency_response_erased']);
      expect(codes(responses[500])).toContain('idempotency_interrupted');
      expect(responses[500].headers).toHaveProperty('Idempotent-Replayed');
      expect(responses[500].content['application/problem+json'].schema.properties).toHaveProperty(
        'statusUrl',
      );
    },
  );

  it("follows the route's options and method", () => {
    const { parameters, responses } = paths()['/required'].post;

    expect(parameters[0].required).toBe(true);
    expect(parameters[0].description).toContain('For 2 hours');
    expect(codes(responses[400])).toContain('idempotency_key_required');
    expect(paths()['/tabs/{tab}'].put.responses).toHaveProperty('200');
    expect(paths()['/webhook'].post.parameters).toEqual([]);
  });

  it("shows a ledger's whole contract, its headers and its problems", () => {
    const { parameters, responses, ...operation } = paths()['/booked'].post;

    expect(operation['x-idempotency']).toEqual({
      operation: 'booked',
      scope: ['account', 'operation'],
      keyRequired: true,
      window: { startsAt: 'commit', duration: 86_400_000 },
      fingerprint: ['method', 'params', 'selection', 'files'],
      recordedErrors: [[402, 402]],
      ambient: true,
      spentKey: {
        recordedErrors: [[400, 599]],
        unanswered: { status: 500, code: 'idempotency_interrupted' },
      },
      concurrent: { status: 409, code: 'idempotency_key_in_progress' },
      afterWindow: 'hold',
      retention: { startsAt: 'release', duration: 30 * 86_400_000 },
      businessId: true,
      external: null,
    });
    expect(parameters.map(({ name }) => name)).toEqual([
      'Idempotency-Key',
      'Idempotency-First-Sent',
      'Idempotency-Intent',
    ]);
    expect(responses[201].headers).toHaveProperty('Idempotent-Reconciled');
    expect(codes(responses[422])).toContain('idempotency_operation_exists');
    expect(codes(responses[423])).toEqual(['idempotency_operation_held']);
  });

  it("follows a route's own header, pattern, account and wait", () => {
    const { parameters, responses, ...operation } = paths()['/guest'].post;

    expect(parameters).toMatchObject([
      { name: 'Token', schema: { pattern: '^\\S+$', minLength: 22, maxLength: 255 } },
    ]);
    expect(codes(responses[400])).not.toContain('idempotency_account_required');
    expect(operation['x-idempotency'].concurrent.wait).toBe(2000);
  });

  it('never rounds a window up', () => {
    expect(paths()['/odd'].post.parameters[0].description).toContain('For 36 hours');
  });

  it("keeps the app's own documentation", () => {
    const { parameters, responses } = paths()['/documented'].post;

    expect(parameters.map(({ description }) => description)).toEqual(['Your order number']);
    expect(responses[202].content['application/json'].schema.$ref).toMatch(/Receipt$/);
    expect(responses[202].headers).toHaveProperty('Idempotent-Replayed');
    expect(responses[422].content['application/json'].schema.$ref).toMatch(/Receipt$/);
    expect(responses[422].description).toMatch(/^Out of stock.*idempotency_key_reused/s);
    expect(responses[400].description).toMatch(/^No such tab.*invalid_idempotency_key/s);
  });

  it('leaves an undecorated route alone', () => {
    const { parameters, responses } = paths()['/plain'].post;

    expect([parameters, Object.keys(responses)]).toEqual([[], ['201']]);
  });
});

it('names each heir of a route in a document that is made before the app starts', async () => {
  class Base {
    @Post()
    create() {}
  }
  @Controller('invoices')
  class Invoices extends Base {}
  @Controller('fines')
  class Fines extends Base {}

  let document: string;
  const app = await startApp(
    { database: 'sqljs' },
    {
      controllers: [Invoices, Fines],
      idempotency: { everyRoute: true },
      configure: (nest) => {
        nest.enableVersioning({ type: VersioningType.URI, defaultVersion: '1' });
        document = JSON.stringify(
          SwaggerModule.createDocument(nest, new DocumentBuilder().build()),
        );
      },
    },
  );
  await app.close();

  expect(document.match(/POST [^"]+/g)).toEqual(['POST /v1/invoices', 'POST /v1/fines']);
});
