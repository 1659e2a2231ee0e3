import multipart from '@fastify/multipart';
import { Controller, Post } from '@nestjs/common';
import { Idempotent } from 'nestjs-typeorm-idempotency';
import { buffer } from 'node:stream/consumers';
import { useApp } from '../../support/index.js';
import { form } from './forms.js';

@Controller()
class Uploads {
  @Post()
  @Idempotent('upload', { header: 'Upload-Id' })
  upload() {}
}

describe("an upload that Fastify's `onFile` consumes", () => {
  const options = { attachFieldsToBody: 'keyValues', onFile: ({ file }) => buffer(file) };
  const app = useApp(
    { database: 'sqljs', platform: 'fastify' },
    { controllers: [Uploads], configure: (nest) => nest.register(multipart, options) },
  );

  it("is fingerprinted under a route's own header", async () => {
    const replies = [];
    for (const contents of ['a', 'a', 'b']) {
      const { body, headers } = form(['file', Buffer.from(contents), 'a.pdf']);
      replies.push(await app.post('/', { body, headers: { ...headers, 'upload-id': 'k' } }));
    }

    expect(replies.map(({ status }) => status)).toEqual([201, 201, 422]);
    expect(replies[1].replayed).toBe(true);
  });
});
