import { isOpenIntent } from '../../ledger/review/intents.js';
import type { Story } from '../stories.js';
import { wasPosted, type Target, type Try } from './forms.js';
import { facts, html, type Html } from './html.js';
import { intentsCard } from './intents.js';
import { feedbackBox, type Feedback, type Links, type Page, type Refusal } from './layout.js';
import { accountOf } from './list.js';
import { badgesOf } from './standing.js';
import { summary } from './summary.js';
import { timeline } from './timeline.js';
import { tryCard } from './try-card.js';

export function storyPage(
  links: Links,
  story: Omit<Story, 'tries'> & { tries: Try[] },
  feedback: Feedback,
): Page {
  const { title, entry } = story;
  const hasOpenIntent = story.tries.some(({ intents, now }) =>
    intents.some((intent) => isOpenIntent(intent, now)),
  );
  const tries = story.tries.map((it): Target => ({
    ...it,
    url: links.operation(it.entry.id),
    refusal: it.entry.id === entry.id ? feedback.refusal : undefined,
    hasOpenIntent,
  }));
  const everything = `${links.list()}?${new URLSearchParams({ account: entry.account }).toString()}`;

  const content = html`<h1><bdi>${title}</bdi> ${badgesOf(story)}</h1>
    <p class="quiet">
      ${entry.account ? html`Account <a href="${everything}">${entry.account}</a>` : accountOf(entry)}
      ${entry.businessId !== null && html`· Business id ${entry.businessId}`}
    </p>
    ${feedbackBox(feedback, feedback.refusal && strandedText(feedback.refusal, tries))}
    ${summary(tries)}
    <div class="columns">
      <div>${tries.toReversed().map((it) => tryCard(links, it, tries))}</div>
      <div>
        ${intentsCard(links, tries)}
        <section class="card">
          <h2>Timeline</h2>
          ${timeline(tries)}
        </section>
      </div>
    </div>`;
  return { title, content };
}

/** What was typed, where its form is no longer offered or has no field for it. */
function strandedText(refusal: Refusal, tries: Target[]): Html {
  const offer = tries.find((it) => it.refusal)?.offers.find((it) => wasPosted(it, refusal));
  return facts({
    'Your reason': !offer && refusal.typed('reason'),
    'Your reference': !offer?.takesReference && refusal.typed('reference'),
  });
}
