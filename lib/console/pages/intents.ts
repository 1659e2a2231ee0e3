import type { IssuedIntent } from '../../ledger/decisions/command.js';
import type { IntentHistory, OperationHistory } from '../../ledger/history/operation-history.js';
import { HEADERS } from '../../protocol/headers.js';
import { forms, type FormContext } from './forms.js';
import { badge, facts, html, time, type Html } from './html.js';
import type { Page, Site } from './layout.js';
import { customerOf, titleOf } from './words.js';

const STATES = { open: 'Open', spent: 'Used', revoked: 'Cancelled', expired: 'Expired' };

/** The one-time codes that were given on an operation's requests. */
export function intentsCard(contexts: FormContext[]): Html | false {
  const items = contexts.flatMap((it) => it.request.intents.map((intent) => item(it, intent)));
  return (
    items.length > 0 &&
    html`<section class="card">
      <h2>One-time codes</h2>
      ${items}
    </section>`
  );
}

/** `operation` was found by the request that the intent repeats. */
export function intentPage(site: Site, operation: OperationHistory, issued: IssuedIntent): Page {
  const { requests, id } = operation;
  const position = requests.findIndex((request) => request.id === id);
  const { title = titleOf(site, operation), recordedAt = operation.readAt } =
    requests[position] ?? {};
  const which = requests.length > 1 ? `try ${position + 1}` : 'the request';
  const content = html`<section class="card message">
    <h1>The one-time code is ready</h1>
    <p>Nothing has been done or charged yet. Copy the code now: we do not keep it.</p>
    <p class="notice" role="status"><code>${issued.intent}</code></p>
    ${facts({
      'Give it to': html`Whoever will send the request again for ${customerOf(operation)}: the
      customer, if their app asks for such a code, and otherwise your developers.`,
      'It lets through': html`One exact repeat of ${which} of ${time(recordedAt)}:
        <bdi>${title}</bdi>. It must come from the same customer, with the same card, amount and
        other details. Anything else is refused.`,
      'It works until': time(issued.expiresAt),
      'For developers': html`Send it as the header <code>${HEADERS.intent}</code>, with the same
        body and a new <code>Idempotency-Key</code>.`,
    })}
    <p><a href="${site.operation(id)}">Go back</a></p>
  </section>`;
  return { title: 'One-time code', content };
}

function item(context: FormContext, intent: IntentHistory): Html {
  const { id, state, spentBy, issuedBy, issuedAt, revokedBy, expiresAt } = intent;
  const ended = state === 'revoked' ? `${revokedBy ?? 'Our app'} cancelled it on` : 'It ran out on';
  const fate = spentBy
    ? html`It led to <a href="#try-${spentBy}">a new try</a>.`
    : html`${state === 'open' ? 'It can be used once, until' : ended} ${time(expiresAt)}.`;
  const actions = context.request.actions.filter(({ intentId }) => intentId === id);
  return html`<div class="part">
    <h3>By ${issuedBy} ${badge(STATES[state], state === 'open' ? 'doubt' : 'plain')}</h3>
    <p class="quiet">Given on ${time(issuedAt)}. ${fate}</p>
    ${forms(context, actions)}
  </div>`;
}
