import type { Group } from '../actions/backlog.js';
import type { Cause } from '../causes.js';
import { age, badge, hidden, html, postForm, table, time, type Html } from './html.js';
import { feedbackBox, type Feedback, type Links, type Page } from './layout.js';
import { listUrl, pager, storyTable, type StoryList } from './list.js';
import { STANDINGS } from './standing.js';
import { capitalize, providerOf } from './words.js';

export interface Overview {
  readonly counts: [Cause, number][];
  readonly groups: Group[];
  /** The one to which the list is narrowed. */
  readonly cause?: Cause;
}

export function homePage(
  links: Links,
  list: StoryList,
  { counts, groups, cause }: Overview,
  feedback: Feedback,
): Page {
  const total = counts.reduce((sum, [, count]) => sum + count, 0);
  const tile = (label: string, count: number, each?: Cause): Html =>
    html`<a href="${listUrl(links, { cause: each })}" aria-current="${String(each === cause)}"
      ><b>${count}</b> ${label}</a
    >`;
  const tiles = counts.map(([each, count]) => tile(labelOf(each), count, each));
  const none = `Nothing ${list.after || cause || groups.length > 0 ? 'else ' : ''}needs a person.`;

  const content = html`<h1>Needs a person</h1>
    <p class="quiet">Oldest first. What is only waiting to be sent is listed after five minutes.</p>
    ${feedbackBox(feedback)} ${failures(groups)}
    ${total > 0 && html`<nav class="tiles" aria-label="Causes">${tile('Listed below', total)}${tiles}</nav>`}
    ${groups.length > 0 && groupsCard(links, groups, list.now)}
    <div class="card">
      ${list.stories.length > 0 ? storyTable(links, list, 'attentionSince') : html`<p>${none}</p>`}
    </div>
    ${pager(links, list, { cause })}`;
  return { title: 'Needs a person', content };
}

function labelOf(cause: Cause): string {
  return cause === 'declined' ? 'Declined or not finished' : STANDINGS[cause][0];
}

/** One warning for each handler, though it may have a group for each cause. */
function failures(groups: Group[]): Html[] {
  const failing = groups
    .flatMap(({ failingSince, ...group }) => (failingSince ? { ...group, failingSince } : []))
    .sort((a, b) => b.failingSince - a.failingSince);
  return [...new Map(failing.map((group) => [group.name, group])).values()].map(
    (group) =>
      html`<p class="warning">
        <b>“${group.name}” is failing.</b> ${capitalize(providerOf(group))} has given no answer to
        it since ${time(group.failingSince)}. Customers should not try again: once it works, check
        or retry them all below.
      </p>`,
  );
}

function groupsCard(links: Links, groups: Group[], now: number): Html {
  const rows = groups.map((group) => {
    const { name, cause, count, since, actions } = group;
    const [label, tone] = STANDINGS[cause];
    const buttons = actions.map(
      (action) =>
        html`<button name="action" value="${action}">${capitalize(action)} all ${count}</button>`,
    );
    const form = postForm(
      links.list(),
      html`${hidden({ name, cause })}
        <div class="buttons">${buttons}</div>`,
    );
    return {
      Step: html`<b>${name}</b> <small>${capitalize(providerOf(group))}</small>`,
      Status: badge(label, tone),
      'How many': count,
      Oldest: age(now - since),
      Actions: actions.length > 0 ? form : 'Open each one',
    };
  });
  return html`<section class="card">
    <h2>Stuck on the way</h2>
    <p class="quiet">
      These buttons skip whatever could make a customer pay twice, and say what they did.
    </p>
    ${table(rows)}
  </section>`;
}
