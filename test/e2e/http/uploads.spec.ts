import multipart from '@fastify/multipart';
import { Controller, Param, Post, Req, UploadedFile, UseInterceptors } from '@nestjs/common';
import { FileInterceptor } from '@nestjs/platform-express';
import multer from 'multer';
import { Idempotent } from 'nestjs-typeorm-idempotency';
import { createHash, randomBytes, randomUUID } from 'node:crypto';
import { existsSync, mkdtempSync, readdirSync, readFileSync, readlinkSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { httpTargets, Order, Orders, withOrders } from '../../contract/http/orders.js';
import {
  describeEach,
  nestIsAtLeast,
  databases,
  type TestApp,
  until,
  useApp,
  useDatabase,
} from '../../support/index.js';
import { form, type Part } from './forms.js';

const nestFastify = nestIsAtLeast('12.6') && (await import('@nestjs/platform-fastify/multipart'));

const directory = mkdtempSync(join(tmpdir(), 'uploads-'));
afterAll(() => rmSync(directory, { recursive: true }));

const PDF = randomBytes(300_000);
const OTHER = Buffer.concat([PDF.subarray(0, -1), Buffer.of(PDF.at(-1)! ^ 1)]);
const sha256 = (bytes: Buffer) => createHash('sha256').update(bytes).digest('hex');
const upload = (file = PDF, title = 'é', name = 'a.pdf') =>
  form(['title', title], ['file', file, name]);

/** Like an engine for object storage, it leaves neither a buffer nor a path. */
const remote = {
  _handleFile: (_request, file, done) =>
    void buffer(file.stream).then((sent) => done(null, { sent }), done),
  _removeFile: (_request, _file, done) => done(null),
};

const readers = {
  multer: ({ file }) =>
    file.buffer ?? file.sent ?? (file.path ? readFileSync(file.path) : buffer(file.stream)),
  file: async (request) => (await request.file()).toBuffer(),
  async parts(request) {
    let bytes;
    for await (const part of request.parts()) if (part.file) bytes = await buffer(part.file);
    return bytes;
  },
  saved: async (request) => {
    await request.saveRequestFiles();
    return readFileSync(request.savedRequestFiles[0].filepath);
  },
  attached: ({ body }) => body.file.toBuffer(),
  values: ({ body }) => body.file,
  onFile: (request) => request.sent,
};

/** One route for each way to read, all of one operation, so that they share their keys. */
function controllerFor(path: string, reader: keyof typeof readers, ...interceptors) {
  @Controller(path)
  class UploadsController {
    constructor(private readonly orders: Orders) {}

    @Post()
    @UseInterceptors(...interceptors)
    @Idempotent('upload', { origin: () => 'any path' })
    async upload(@Req() request) {
      await this.orders.place();
      return sha256(await readers[reader](request));
    }
  }
  return UploadsController;
}

@Controller()
class OptionsController {
  @Post('by-field')
  @UseInterceptors(FileInterceptor('file'))
  @Idempotent('by-field', { key: ({ body }) => body.event, fingerprint: ({ body }) => body.title })
  byField(@UploadedFile() file) {
    return `${file.size} ${randomUUID()}`;
  }

  @Post('gone/:how')
  @Idempotent('gone')
  gone(@Param('how') how: string) {
    return how;
  }
}

function openSpools(): string[] {
  if (!existsSync('/proc/self/fd')) return [];
  return readdirSync('/proc/self/fd').filter((fd) => {
    try {
      return /idempotency-[\da-f-]{36}/.test(readlinkSync(`/proc/self/fd/${fd}`));
    } catch {
      // The descriptor of the listing itself.
      return false;
    }
  });
}

describeEach(httpTargets.length > 0 ? databases.slice(0, 1) : [], 'an upload', (name) => {
  const shared = useDatabase(name);
  const database = shared.options.type === 'sqljs' || name === 'better-sqlite3' ? name : shared;
  const express = useApp(
    { database, platform: 'express' },
    {
      ...withOrders,
      controllers: [
        OptionsController,
        controllerFor('memory', 'multer', FileInterceptor('file')),
        controllerFor('disk', 'multer', FileInterceptor('file', { dest: join(directory, 'disk') })),
        controllerFor('remote', 'multer', FileInterceptor('file', { storage: remote })),
        controllerFor('middleware-memory', 'multer'),
        controllerFor('middleware-disk', 'multer'),
      ],
      configure: (nest) =>
        nest
          .use('/middleware-memory', multer().single('file'))
          .use('/middleware-disk', multer({ dest: directory }).single('file'))
          .use('/gone', multer({ storage: remote }).single('file')),
    },
  );
  const onFastify = (options: object, ...controllers) =>
    useApp(
      { database, platform: 'fastify' },
      {
        ...withOrders,
        controllers,
        configure: (nest) => nest.register(multipart, options),
      },
    );
  const fastify = onFastify(
    {},
    controllerFor('file', 'file'),
    controllerFor('parts', 'parts'),
    controllerFor('saved', 'saved'),
    ...(nestFastify
      ? [
          controllerFor('memory', 'multer', nestFastify.FileInterceptor('file')),
          controllerFor('disk', 'multer', nestFastify.FileInterceptor('file', { dest: directory })),
          controllerFor('stream', 'multer', nestFastify.FileStreamInterceptor('file')),
        ]
      : []),
  );
  const attached = onFastify({ attachFieldsToBody: true }, controllerFor('up', 'attached'));
  const values = onFastify({ attachFieldsToBody: 'keyValues' }, controllerFor('up', 'values'));
  async function onFile(this: { sent?: Buffer }, part) {
    this.sent = await buffer(part.file);
  }
  const streamed = onFastify(
    { attachFieldsToBody: 'keyValues', onFile },
    controllerFor('up', 'onFile'),
  );

  const ways: [string, TestApp, string][] = [
    ['multer in memory', express, '/memory'],
    ['multer on disk', express, '/disk'],
    ['multer with an engine that keeps nothing', express, '/remote'],
    ['multer as middleware, in memory', express, '/middleware-memory'],
    ['multer as middleware, on disk', express, '/middleware-disk'],
    ['request.file()', fastify, '/file'],
    ['request.parts()', fastify, '/parts'],
    ['request.saveRequestFiles()', fastify, '/saved'],
    ['attachFieldsToBody: true', attached, '/up'],
    ["attachFieldsToBody: 'keyValues'", values, '/up'],
    ['onFile', streamed, '/up'],
  ];
  if (nestFastify) {
    ways.push(
      ["Fastify's FileInterceptor in memory", fastify, '/memory'],
      ["Fastify's FileInterceptor on disk", fastify, '/disk'],
      ['FileStreamInterceptor', fastify, '/stream'],
    );
  }
  afterEach(() => until(() => expect(openSpools()).toEqual([])));

  describe.each(ways)('read by %s', (_way, app, path) => {
    it.each([
      ['large', PDF],
      ['small', Buffer.from('%PDF')],
    ])('replays a %s file under a new boundary, and refuses another', async (_size, file) => {
      const key = randomUUID();
      const before = await app.count(Order);
      const first = await app.post(path, { key, ...upload(file) });
      const retry = await app.post(path, { key, ...form(['file', file, 'a.pdf'], ['title', 'é']) });

      expect([first.status, first.text]).toEqual([201, sha256(file)]);
      expect([retry.replayed, retry.text]).toEqual([true, first.text]);
      for (const other of [upload(OTHER), upload(file, 'e'), upload(file, 'é', 'b.pdf')]) {
        expect((await app.post(path, { key, ...other })).json.code).toBe('idempotency_key_reused');
      }
      expect(await app.count(Order)).toBe(before + 1);
    });

    it.each([
      ['a key', randomUUID()],
      ['no key', undefined],
    ])('holds no transaction while it comes in with %s', async (_name, key) => {
      const { body, headers } = upload();
      const slow = new PassThrough();
      const pending = app.post(path, { key, headers, body: slow });
      slow.write(body.subarray(0, 200_000));
      await app.post(path, upload());

      await app.expectNothingHeld();
      slow.end(body.subarray(200_000));
      expect((await pending).text).toBe(sha256(PDF));
    });
  });

  it('has one fingerprint however it is read', async () => {
    const sharing = ways.filter(([, app]) => database === shared || app === express);
    const replayed = [];
    for (const [, app, path] of sharing) {
      replayed.push((await app.post(path, { key: 'one', ...upload() })).replayed);
    }

    expect(replayed).toEqual(sharing.map((_way, index) => index > 0));
  });

  it('stores no second file for a replay', async () => {
    await express.post('/disk', { key: 'once', ...upload() });
    const stored = readdirSync(join(directory, 'disk'));
    await express.post('/disk', { key: 'once', ...upload() });

    expect(readdirSync(join(directory, 'disk'))).toEqual(stored);
  });

  it("shows its fields to the options' functions, and its files count regardless", async () => {
    const send = (nonce: string, file: Buffer) =>
      express.post('/by-field', form(['event', 'e1'], ['nonce', nonce], ['file', file, 'a.pdf']));
    const first = await send('1', PDF);

    expect((await send('2', PDF)).text).toBe(first.text);
    expect((await send('1', OTHER)).status).toBe(422);
  });

  it('is not run if middleware has read its file and kept nothing', async () => {
    expect((await express.post('/gone/keyless', upload())).status).toBe(201);
    expect((await express.post('/gone/keyed', { key: 'k', ...upload() })).status).toBe(500);
    expect(express.logs.at(-1)!.text).toContain('cannot be told from another upload');
  });

  it('is refused with a 400 wherever it is cut short', async () => {
    const { body, headers } = upload(Buffer.from('%PDF'));
    for (let length = 1; length < body.length - 4; length += 7) {
      const reply = await express.post('/memory', {
        key: 'cut',
        headers,
        body: body.subarray(0, length),
      });
      expect([length, reply.status]).toEqual([length, 400]);
    }
    const unbounded = { 'content-type': 'multipart/form-data' };
    expect((await express.post('/memory', { key: 'cut', body, headers: unbounded })).status).toBe(
      400,
    );
    expect((await express.post('/memory', { key: 'cut', body, headers })).status).toBe(201);
  });

  it('tells long fields apart by their last character', async () => {
    const send = (last: string) =>
      fastify.post('/parts', { key: 'long', ...upload(PDF, 'a'.repeat(1_100_000) + last) });

    expect([(await send('a')).status, (await send('b')).status]).toEqual([201, 422]);
  });

  it('is refused with a 413 past 10,000 parts', async () => {
    const parts = Array.from({ length: 10_001 }, (): Part => ['a', '']);
    const reply = await express.post('/memory', { key: 'many', ...form(...parts) });

    expect(reply.json.code).toBe('idempotency_upload_too_large');
  });
});
