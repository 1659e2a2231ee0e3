import { execFile } from 'node:child_process';
import { cpSync, mkdtempSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';

const APP = `
  import 'reflect-metadata';
  import { NestFactory } from '@nestjs/core';
  import { TypeOrmModule } from '@nestjs/typeorm';
  import { IdempotencyModule } from './linked/index.js';

  const imports = [TypeOrmModule.forRoot({ type: 'sqljs' }), IdempotencyModule.forRoot()];
  await NestFactory.create({ module: class App {}, imports }, { abortOnError: false, logger: false })
    .catch((error) => console.log(error.message));
  process.exit();`;

const isCode = (path: string) => !/\.(map|d\.ts)$|\/browser$/.test(path);

describe('the package, linked from a folder that has packages of its own', () => {
  it.each([
    ['@nestjs/core', ['@nestjs/core', '@nestjs/common', '@nestjs/typeorm']],
    ['typeorm', ['typeorm']],
    ['typeorm', ['typeorm', '@nestjs/typeorm']],
  ])('stops the boot and names %s, beside %j', async (name, copies) => {
    const cwd = mkdtempSync(resolve('app-'));
    for (const each of ['nestjs-typeorm-idempotency', ...copies]) {
      const copy = join(cwd, 'linked/node_modules', each);
      cpSync(join('node_modules', each), copy, { recursive: true, filter: isCode });
    }
    writeFileSync(join(cwd, 'linked/index.js'), `export * from 'nestjs-typeorm-idempotency';`);
    writeFileSync(join(cwd, 'main.js'), APP);
    const { stdout } = await promisify(execFile)(process.execPath, ['main.js'], { cwd });

    expect(stdout).toContain(`have loaded different copies of ${name},`);
  });
});
