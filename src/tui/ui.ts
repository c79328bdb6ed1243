import {memo} from '../base/maps.ts';
import {UserError} from '../base/problem.ts';
import type {Report} from '../view/report.ts';
import {isSmall} from '../view/verdict/verdict.ts';
import {type Action, actionOf, type Hint} from './keys.ts';
import {filled, type Line, painted, span, wrap} from './line.ts';
import type {Host, Page} from './page.ts';
import {helpLines} from './pages/help.ts';
import {overviewLines} from './pages/overview.ts';
import {StoriesPage} from './pages/stories.ts';
import {TextPage} from './pages/text.ts';
import {VerdictPage} from './pages/verdict.ts';
import {edited, type Prompt} from './prompt.ts';

export const VIEWS = ['Verdict', 'Connections', 'Overview'] as const;
const CONNECTIONS = VIEWS.indexOf('Connections');

/** A report with no connections, on which a filter is checked at no cost. */
const emptied = memo((report: Report) => report.filtered('tcp and udp'));

/** All that the UI shows and what each key does to it, apart from any terminal. */
export class Ui implements Host {
  showsNames = true;
  progress = 0;
  view = 0;
  frozen = false;
  hasQuit = false;
  filter = '';
  /** The filter being typed, and what is wrong with it. */
  prompt?: Prompt & {readonly error?: string};
  /** The report on the screen, and the same before the filter. */
  shown?: Report;
  whole?: Report;
  /** The pages that Enter opened above the view. */
  readonly opened: Page[] = [];
  private latest?: Report;
  private views?: readonly [VerdictPage, StoriesPage, TextPage];
  private readonly help = new TextPage('help', helpLines);
  private listener?: () => void;
  private changes = 0;

  constructor(readonly live: boolean) {}

  readonly subscribe = (listener: () => void): (() => void) => {
    this.listener = listener;
    return () => {
      this.listener = undefined;
    };
  };

  readonly version = (): number => this.changes;

  get page(): Page | undefined {
    return this.opened.at(-1) ?? this.views?.[this.view];
  }

  redraw(): void {
    this.changes++;
    this.listener?.();
  }

  setProgress(share: number): void {
    if (Math.floor(share * 100) === Math.floor(this.progress * 100)) return;
    this.progress = share;
    this.redraw();
  }

  setReport(report: Report): void {
    if (!this.whole && (this.live || isSmall(report))) this.view = CONNECTIONS;
    this.latest = report;
    if (!this.frozen || !this.whole) this.show(report);
    this.redraw();
  }

  push(page: Page): void {
    this.opened.push(page);
  }

  waitFor(work: Promise<unknown>): void {
    work.catch(error => this.push(failurePage(error))).finally(() => this.redraw());
  }

  /** `key` is one character, or a name such as `enter` or `ctrl-c`. */
  press(key: string): void {
    const action = actionOf(key);
    try {
      if (this.prompt && key !== 'ctrl-c') this.type(this.prompt, key);
      else if (action) this.act(action);
      else if (VIEWS[Number(key) - 1]) this.turnTo(Number(key) - 1);
    } catch (error) {
      this.push(failurePage(error));
    }
    this.redraw();
  }

  /** The rows between the top and the bottom line. */
  body(width: number, height: number): string[] {
    return filled(this.drawPage(width, height), height).map(line => painted(line, width));
  }

  hints(): Hint[] {
    const atTop = this.opened.length === 0;
    const general: (Hint | false)[] = [
      !atTop && ['back', 'back'],
      this.live && ['freeze', this.frozen ? 'resume' : 'freeze'],
      atTop && this.filter !== '' && ['back', 'clear filter'],
      atTop && ['filter', 'filter'],
      atTop && ['nextView', VIEWS[(this.view + 1) % VIEWS.length].toLowerCase()],
      atTop && this.view === CONNECTIONS && ['names', this.showsNames ? 'addresses' : 'names'],
    ];
    return this.page ? [...this.page.hints(), ...general.filter(hint => hint !== false)] : [];
  }

  /** A page that cannot be drawn, say because its capture was deleted, must not end the whole UI. */
  private drawPage(width: number, height: number): Line[] {
    try {
      return this.page?.draw(width, height) ?? [];
    } catch (error) {
      return failurePage(error).draw(width, height);
    }
  }

  private show(report: Report): void {
    const shown = this.filter ? report.filtered(this.filter) : report;
    const context = {report: shown, host: this};
    this.whole = report;
    this.shown = shown;
    this.views ??= [
      new VerdictPage(context),
      new StoriesPage(context),
      new TextPage('', width => overviewLines(this.whole ?? report, width)),
    ];
    const [verdict, stories, overview] = this.views;
    stories.show(context);
    verdict.context = context;
    overview.refresh();
  }

  private act(action: Action): void {
    if (action === 'quit') this.hasQuit = true;
    else if (action === 'help' && this.page !== this.help) this.push(this.help);
    else if (action === 'help' || action === 'back') this.opened.pop() ?? this.setFilter('');
    else if (action === 'nextView') this.turnTo(this.view + 1);
    else if (action === 'previousView') this.turnTo(this.view + VIEWS.length - 1);
    else if (action === 'names') this.showsNames = !this.showsNames;
    else if (action === 'filter') this.prompt = this.whole && {before: this.filter, after: ''};
    else if (action === 'freeze') this.toggleFreeze();
    else this.page?.act(action);
  }

  private toggleFreeze(): void {
    this.frozen = this.live && !this.frozen;
    if (!this.frozen && this.latest && this.latest !== this.whole) this.show(this.latest);
  }

  private turnTo(view: number): void {
    this.view = view % VIEWS.length;
    this.opened.length = 0;
  }

  private type(prompt: Prompt, key: string): void {
    const next = edited(prompt, key);
    const text = (next.before + next.after).trim();
    const error = this.faultIn(text);
    this.prompt = {...next, error};
    if (key === 'esc') this.prompt = undefined;
    if (key !== 'enter' || error) return;
    this.prompt = undefined;
    this.setFilter(text);
    this.turnTo(CONNECTIONS);
  }

  private faultIn(filter: string): string | undefined {
    try {
      if (filter && this.whole) emptied(this.whole).filtered(filter);
      return undefined;
    } catch (error) {
      if (error instanceof UserError) return error.message;
      throw error;
    }
  }

  private setFilter(filter: string): void {
    if (filter === this.filter || !this.whole) return;
    this.filter = filter;
    this.show(this.whole);
  }
}

function failurePage(error: unknown): Page {
  const message = error instanceof Error ? error.message : String(error);
  const line = [span('  This cannot be shown: ', 'fault'), span(message)];
  return new TextPage('error', width => [[], ...wrap(line, width, 2)]);
}
