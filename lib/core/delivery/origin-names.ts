// Which headers and fields say for whom a request acts, judged by their names.

const SUBJECTS =
  'tenant|tenancy|org|organi[sz]ation|(?:sub)?account|work-?space|company|business|merchant|team|project|' +
  'store|shop|site|brand|branch|partner|customer|seller|vendor|realm|environment|env|' +
  'on-?behalf-?of|act(?:ing)?-?as|run-?as|sudo|impersonat(?:e|ed|ing|ion|or)(?:-user|-by)?|' +
  'dry-?run|validate-?only|simulate|preview|sandbox|test-?mode|live-?mode';
const IDS = 'id|uid|uuid|guid|identifier|slug|key|code|name|number|no|ref|domain|subdomain|schema';

const ENDS_IN_SUBJECT = new RegExp(`(?:^|-)(?:${SUBJECTS})(?:-?(?:${IDS}))?$`);
const HOLDS_SUBJECT = new RegExp(`(?:^|-)(?:${SUBJECTS})(?:${IDS})?-`);

/** A gateway or a service names in this header the user for whom it calls. */
const USER_HEADER = /(?:^|-)user-?id$/;
/** A real retry changes these, or a proxy does. */
const CHANGING_HEADER = new RegExp(
  '(?:^|-)(?:token|jwt|secret|authorization|signature|sig|hmac|digest|nonce|session|trace|span|' +
    'request|correlation|message|delivery|date|time|timestamp|ts|attempt|retry|retries|' +
    'ip|agent|version)(?:id)?(?:-|$)',
);
const CREDENTIAL_HEADER = new RegExp(
  '^(?:x-)?(?:authorization|token|jwt|session)$|' +
    '(?:^|-)(?:user|username|(?:user|client|consumer|session)-?id|(?:user|id)-?token)$|' +
    '(?:api|app|access|auth|admin|client|service|secret|session|functions|subscription|private)' +
    '-?(?:key|token|secret)(?:-(?:id|v\\d+))?$',
);
const CREDENTIAL_COOKIE = /sess|token|auth|jwt|(?:^|-)sid(?:-|$)/;
/** Analytics scripts and guards against forgery renew these between a request and its retry. */
const CHANGING_COOKIE =
  /[cx]srf|^(?:hj|ai|ga|pk|ph|amp|mp|sp|ajs|dd|rl|ab|sbjs|analytics|intercom|aws-waf|stripe)-/;

const CLAIM = /^(?:iss|tid|act)$/;
/** The user's id at a payment provider, which the first payment itself often fills in. */
const PROVIDER_FIELD =
  /^(?:stripe|paypal|braintree|adyen|paddle|mollie|razorpay|square|chargebee|payment|payout|bank)-/;
const GROUP_OF_FIELDS =
  /(?:^|-)(?:claims|payload|metadata|attributes|firebase|data|data-values|doc|props|profile|session|context|membership|member|employee|identity|auth|token|user)$/;

/** Callers choose the names of headers, so only so many are remembered. */
const MAX_REMEMBERED = 1000;

export const isSubjectHeader = classifyOnce((words) => {
  // The browser sets these, as `Sec-Fetch-Site`.
  if (words.startsWith('sec-')) return false;
  // The last word says what it is: `X-Jwt-Tenant` is a tenant, and `X-Tenant-Jwt` a token.
  if (ENDS_IN_SUBJECT.test(words) || USER_HEADER.test(words)) return true;
  return HOLDS_SUBJECT.test(words) && !CHANGING_HEADER.test(words);
});

/** These count only for a guest, since nothing else says who that is. */
export const isCredentialHeader = classifyOnce((words) => CREDENTIAL_HEADER.test(words));

export const isCredentialCookie = classifyOnce(
  (words) => CREDENTIAL_COOKIE.test(words) && !CHANGING_COOKIE.test(words),
);

/** A `group`, such as a token's `claims`, holds further fields. */
export const kindOfUserField = classifyOnce((words): 'subject' | 'group' | 'other' => {
  if (PROVIDER_FIELD.test(words)) return 'other';
  // It must end in its subject, since `accountBalance` changes with the request's own work.
  if (ENDS_IN_SUBJECT.test(words) || CLAIM.test(words)) return 'subject';
  return GROUP_OF_FIELDS.test(words) ? 'group' : 'other';
});

/** `classify` is given the name as words in lower case, joined by hyphens. */
function classifyOnce<Kind>(classify: (words: string) => Kind): (name: string) => Kind {
  const kinds = new Map<string, Kind>();
  return (name) => {
    let kind = kinds.get(name);
    if (kind === undefined) {
      const words = name.replace(/([a-z\d])([A-Z])/g, '$1-$2').toLowerCase();
      kind = classify(words.match(/[a-z\d]+/g)?.join('-') ?? '');
      if (kinds.size >= MAX_REMEMBERED) kinds.clear();
      kinds.set(name, kind);
    }
    return kind;
  };
}
