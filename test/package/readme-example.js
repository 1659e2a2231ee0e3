import { transformSync } from '@swc/core';
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readPage } from '../../scripts/docs/page.js';
import { swcOptions } from '../support/runner/typescript.js';
import { run } from './project.js';

/** What the example leaves to the reader's own app. */
const BEFORE = `
  import 'reflect-metadata';
  import { Injectable } from '@nestjs/common';
  import { NestFactory } from '@nestjs/core';
  import { Column, DataSource, Entity, PrimaryGeneratedColumn } from 'typeorm';

  const database = { type: 'sqljs', synchronize: true };

  @Entity()
  class Order {
    @PrimaryGeneratedColumn() id: number;
    @Column() sku: string;
  }

  @Injectable()
  class OrdersService {
    constructor(private readonly dataSource: DataSource) {}
    create(order: Order) {
      return this.dataSource.manager.save(Order, order);
    }
  }`;

const AFTER = `
  const root = { module: AppModule, controllers: [OrdersController], providers: [OrdersService] };
  const app = await NestFactory.create(root, { logger: ['error'] });
  app.use((request, _response, next) => next(void (request.user = { id: 'alice' })));
  await app.listen(0, '127.0.0.1');
  const headers = { 'content-type': 'application/json', 'idempotency-key': 'k1' };
  for (let send = 0; send < 2; send++) {
    const request = { method: 'POST', headers, body: '{"sku":"book"}' };
    const reply = await fetch(await app.getUrl() + '/orders', request);
    const orders = await app.get(DataSource).manager.count(Order);
    console.log([reply.status, reply.headers.has('idempotent-replayed'), orders].join(' '));
  }
  await app.close();`;

/** Runs the README's first example as it is printed, in a project that has installed the package. */
export function runReadmeExample(directory, source) {
  const [example] = readPage(join(source, 'README.md')).examples;
  const lines = example.map(({ code }) => code).filter((code) => !code.startsWith('declare '));
  const { code } = transformSync([BEFORE, ...lines, AFTER].join('\n'), swcOptions);
  writeFileSync(join(directory, 'example.js'), code);

  assert.equal(run(directory, process.execPath, 'example.js'), '201 false 1\n201 true 1\n');
}
