import type { INestApplication } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { DocumentBuilder, SwaggerModule } from '@nestjs/swagger';
import { AppModule } from './app.module.js';
import { startProvider } from './provider/start-provider.js';
import { ShopConfig } from './shop.config.js';

export interface RunningShop {
  app: INestApplication;
  url: string;
  providerUrl: string;
  /** Stops the shop, and the provider if the shop started it. */
  close(): Promise<void>;
}

/** `beforeStart` gets the app before it listens, as the e2e suite needs for `checkRetries`. */
export async function startShop(
  settings: Partial<ShopConfig> = {},
  beforeStart?: (app: INestApplication) => void,
): Promise<RunningShop> {
  const config = Object.assign(new ShopConfig(), settings);
  const provider = config.providerUrl
    ? { url: config.providerUrl, close: () => Promise.resolve() }
    : await startProvider();
  config.providerUrl = provider.url;

  let app: INestApplication | undefined;
  const close = async (): Promise<void> => {
    await app?.close();
    await provider.close();
  };
  try {
    app = await NestFactory.create(AppModule.register(config), {
      logger: config.logLevels,
      abortOnError: false,
    });
    mountSwagger(app);
    beforeStart?.(app);
    await app.listen(config.port, '127.0.0.1');
    return { app, url: await app.getUrl(), providerUrl: provider.url, close };
  } catch (error) {
    await close();
    throw error;
  }
}

function mountSwagger(app: INestApplication): void {
  const description = new DocumentBuilder()
    .setTitle('Sample shop')
    .setDescription('Choose Authorize, and give the token `alice` or `bob`.')
    .addBearerAuth({ type: 'http', bearerFormat: 'alice or bob' })
    // The default, for the routes that IdempotencyModule mounts.
    .addSecurityRequirements('bearer')
    .addBasicAuth({ type: 'http', description: 'Any name, and the password `support`.' })
    .build();
  SwaggerModule.setup('docs', app, () => SwaggerModule.createDocument(app, description), {
    swaggerOptions: { persistAuthorization: true, validatorUrl: null },
  });
}
