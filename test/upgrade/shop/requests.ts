import type { Call } from '../../support/http-client.js';
import { LONG_PATH } from './unnamed-routes.js';

export interface Request extends Call {
  method?: string;
  path: string;
  version?: string;
  /** The status of its first answer. */
  status?: number;
  /** Its record has expired, and only the ledger knows it. */
  late?: boolean;
}

const form = [
  '--b\r\nContent-Disposition: form-data; name="title"\r\n\r\nLabel',
  '--b\r\nContent-Disposition: form-data; name="art"; filename="a.png"\r\n\r\nPNG',
  '--b--\r\n',
].join('\r\n');

const typed = (type: string) => ({ 'content-type': type });
const host = { host: 'a.example.test' };
const guest = { account: null, key: 'a-random-key-of-a-guest-0123456789' };

const NAMED: Record<string, Request> = {
  json: {
    path: '/orders/3?gift=yes&tag=a&tag=b',
    json: { sku: 'bücher', sizes: [1.5, null, { b: 1, a: true }] },
  },
  refusal: { path: '/orders/3', json: { sku: 'gone' }, status: 409 },
  'url-encoded': {
    path: '/orders/caf%C3%A9',
    body: 'sku=b%C3%BCcher&size=2',
    headers: typed('application/x-www-form-urlencoded'),
  },
  'raw-body': { path: '/orders/3', body: 'a,b\n1,2', headers: typed('text/csv') },
  'quoted-key': { path: '/orders/3', key: '"quoted"', account: 'bob' },
  'tenant-header': { path: '/orders/3', headers: { 'x-tenant-id': 'a', 'x-dry-run': 'no' } },
  'binary-answer': { path: '/labels' },
  upload: { path: '/labels', body: form, headers: typed('multipart/form-data; boundary=b') },
  'own-headers': { path: '/receipts' },
  'no-content': { path: '/pings', status: 204 },
  redirect: { path: '/checkouts', status: 303 },
  'recorded-5xx': { path: '/failures', status: 502 },
  webhook: { path: '/webhooks', key: undefined, json: { id: 'evt_1', type: 'paid' } },
  'user-with-tenant': { path: '/members' },
  'user-with-sub': { path: '/subjects' },
  'shared-name': { path: '/cards/1/freeze' },
  'second-path': { path: '/cards/1/thaw' },
  'host-record': { path: '/invoices/record', headers: host },
  'host-entry': { path: '/invoices/entry', headers: host, late: true },
  'listed-host-record': { path: '/tickets/record', headers: host },
  'inherited-record': { path: '/fines/record' },
  'inherited-entry': { path: '/fines/entry', late: true },
};

const UNNAMED: Record<string, Request> = {
  'every-route': { path: '/carts', json: { sku: 'book' }, headers: { 'x-tenant-id': 'a' } },
  'route-parameters': { method: 'PATCH', path: '/carts/7/items/8?x=1', json: {}, status: 200 },
  version: { path: '/carts/7/pay', version: '2' },
  'second-version': { path: '/carts/7/ship', version: '3' },
  'unnamed-second-path': { path: '/carts/7/end' },
  wildcard: { path: '/carts/files/a/b.txt' },
  'long-name': { path: `/carts/${LONG_PATH}7` },
  'decorated-method': { method: 'PUT', path: '/carts/7', status: 200 },
  'unnamed-entry': { path: '/carts/7/settle', late: true },
  guest: { path: '/carts/sign-up', json: { password: 'correct horse' }, ...guest },
  'guest-entry': { path: '/carts/donate', late: true, ...guest },
  'other-header': { path: '/carts/import', key: undefined, headers: { 'x-request-id': 'a:1.0' } },
  'decorated-class': { path: '/refunds/7' },
  'unnamed-host': { path: '/credits/7', headers: host },
  'router-prefix': { path: '/teams/red/admin/reports/7' },
  'two-router-prefixes': { path: '/south/stock/7' },
};

/** Each one's key is its name, unless it says otherwise. */
export function requestsOf(format: number): Record<string, Request> {
  const requests = Object.entries({ ...NAMED, ...(format >= 2 && UNNAMED) });
  return Object.fromEntries(requests.map(([key, request]) => [key, { key, ...request }]));
}
