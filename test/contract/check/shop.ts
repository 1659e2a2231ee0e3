import { Injectable, type INestApplication } from '@nestjs/common';
import {
  checkRetries,
  type CheckRetriesOptions,
  type RetryCheck,
} from 'nestjs-typeorm-idempotency/testing';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Column, DataSource, Entity, PrimaryGeneratedColumn } from 'typeorm';
import { type AppOptions, type AppTarget, type TestApp, useApp } from '../../support/index.js';

@Entity()
export class Note {
  @PrimaryGeneratedColumn() id: number;
  @Column() text: string;
}

@Injectable()
export class Notes {
  constructor(private readonly dataSource: DataSource) {}

  // It does not await, so it is in no async stack trace.
  add(text: string) {
    return this.dataSource.getRepository(Note).save({ text }); // the write
  }
}

/** Where the line that ends in this comment is, as a finding names it. */
export function siteOf(comment: string, url = import.meta.url): string {
  const path = fileURLToPath(url);
  const lines = readFileSync(path, 'utf8').split('\n');
  return `${relative('.', path)}:${lines.findIndex((line) => line.endsWith(`// ${comment}`)) + 1}`;
}

/** Another system, which answers everything. */
export function useProvider(provider: { url: string }): void {
  const server = createServer((request, response) =>
    request.resume().on('end', () => response.end()),
  );
  beforeAll(async () => {
    await once(server.listen(0, '127.0.0.1'), 'listening');
    provider.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  });
  afterAll(() => void server.close().closeAllConnections());
}

export function useCheckedApp(
  target: AppTarget,
  options: AppOptions,
  checkOptions?: CheckRetriesOptions,
): TestApp & {
  check: RetryCheck;
  findingsOf(route: string): object[];
  resultOf(route: string): string;
} {
  const app = useApp(target, {
    ...options,
    entities: [Note],
    providers: [Notes, ...(options.providers ?? [])],
    configure(nest: INestApplication) {
      Object.assign(app, { check: checkRetries(nest, checkOptions) });
      return options.configure?.(nest);
    },
  }) as ReturnType<typeof useCheckedApp>;
  app.findingsOf = (route) => app.check.findings().filter((each) => each.route === route);
  app.resultOf = (route) => {
    const log = jest.spyOn(console, 'log').mockImplementation(() => undefined);
    app.check.report();
    const [[printed]] = log.mock.calls;
    log.mockRestore();
    return printed
      .split('\n')
      .find((line) => line.startsWith(`${route}  `))
      ?.split(/ {2,}/)[2];
  };
  return app;
}
