import type { OperationHistory } from '../../ledger/history/operation-history.js';
import { refusalOf, type FormContext } from './forms.js';
import { facts, html, type Html } from './html.js';
import { intentsCard } from './intents.js';
import { feedbackBox, UNDER_WAY, type Page, type Refusal, type View } from './layout.js';
import { listUrl } from './list.js';
import { requestCard } from './request-card.js';
import { summary } from './summary.js';
import { timeline } from './timeline.js';
import { badgesOf, customerOf, titleOf } from './words.js';

export function operationPage(view: View, operation: OperationHistory): Page {
  const { account, businessId, requests, isUnderWay } = operation;
  const title = titleOf(view, operation);
  const contexts = requests.map((request): FormContext => ({ view, operation, request }));
  const customer = account
    ? html`Customer <a href="${listUrl(view, { account })}">${account}</a>`
    : customerOf(operation);

  const content = html`<h1><bdi>${title}</bdi> ${badgesOf(operation)}</h1>
    <p class="quiet">
      ${customer}
      ${businessId !== undefined && `· ${view.idLabelOf(operation.operation)} ${businessId}`}
    </p>
    ${feedbackBox(view, view.refusal && strandedText(view.refusal, contexts))}
    <div class="notice" id="stranded" data-ids="${requests.map(({ id }) => id).join(' ')}" hidden>
      <p>This has changed since you began to write, and your form is gone. You had typed:</p>
    </div>
    ${isUnderWay && UNDER_WAY} ${summary(operation)}
    <div class="columns">
      <div>${contexts.toReversed().map(requestCard)}</div>
      <div>
        ${intentsCard(contexts)}
        <section class="card">
          <h2>Timeline</h2>
          ${timeline(requests)}
        </section>
      </div>
    </div>`;
  const state = [isUnderWay, requests.map(({ revision: _revision, ...request }) => request)];
  return { title, content, state };
}

/** What was typed, where its form is no longer offered or has no field for it. */
function strandedText({ typed }: Refusal, contexts: FormContext[]): Html {
  const [offered] = contexts.flatMap((context) =>
    context.request.actions.filter((available) => refusalOf(context, available)),
  );
  return facts({
    'Your reason': !offered && typed('reason'),
    'Your receipt': !offered?.takesReference && typed('reference'),
  });
}
