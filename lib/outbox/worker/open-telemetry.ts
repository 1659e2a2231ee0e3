import type * as Api from '@opentelemetry/api';

export const SCOPE = 'nestjs-typeorm-idempotency';

/** OpenTelemetry's API, if the app has installed it. */
export class OpenTelemetry {
  static async load(): Promise<OpenTelemetry> {
    try {
      return new OpenTelemetry(await import('@opentelemetry/api'));
    } catch {
      return new OpenTelemetry();
    }
  }

  /** @internal So that the declarations do not name a package that may be absent. */
  readonly api?: typeof Api;

  private constructor(api?: typeof Api) {
    this.api = api;
  }
}
