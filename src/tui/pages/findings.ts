import {counted} from '../../base/words.ts';
import type {Finding} from '../../view/finding.ts';
import type {Report, Story} from '../../view/report.ts';
import {findingHeading, findingInFull} from '../finding-lines.ts';
import type {Action, Hint} from '../keys.ts';
import {type Line, rule, span, spread} from '../line.ts';
import {List} from '../list.ts';
import type {Context, Page} from '../page.ts';
import {ConnectionPage} from './connection.ts';

/** One cause, however many connections it hit. `finding` is that of the story's example. */
type Cause = {readonly key: string; readonly finding: Finding; readonly story: Story; connections: number};

function causesOf({stories}: Report): Cause[] {
  const causes = new Map<string, Cause>();
  for (const story of stories) {
    for (const finding of story.example.findings) {
      const key = JSON.stringify([finding.code, finding.node, finding.certainty, finding.evidence[0]]);
      const cause = causes.get(key) ?? {key, finding, story, connections: 0};
      cause.connections += story.members.length;
      causes.set(key, cause);
    }
  }
  const rank = ({finding}: Cause): number => (finding.severity === 'fault' ? 0 : 1);
  return [...causes.values()].sort((a, b) => rank(a) - rank(b) || b.connections - a.connections);
}

export class FindingsPage implements Page {
  private readonly list = new List<Cause>([]);
  private listed?: Report;

  constructor(public context: Context) {}

  get title(): string {
    return this.causes.position;
  }

  draw(width: number, height: number): Line[] {
    const {selected} = this.causes;
    if (!selected) return [[], [span('  No faults and no notes.', 'dim')]];
    const {finding} = selected;
    const preview = [
      rule(findingHeading(finding), width),
      ...findingInFull(finding, this.context.report.evidence, width),
    ];
    const row = (cause: Cause, room: number): Line =>
      spread(findingHeading(cause.finding), [span(counted(cause.connections, 'connection'))], Math.min(room, 100));
    return this.list.drawOver(width, height, {row, preview: rows => preview.slice(0, rows)});
  }

  act(action: Action): void {
    const {selected} = this.causes;
    if (action === 'open' && selected) this.context.host.push(new ConnectionPage(this.context, selected.story.example));
    else this.list.move(action);
  }

  hints(): Hint[] {
    return this.causes.selected ? [['open', 'ladder of an example']] : [];
  }

  /** Gathered only when this view is looked at, since that explains every story. */
  private get causes(): List<Cause> {
    const {report} = this.context;
    if (this.listed !== report) {
      const key = this.list.selected?.key;
      this.listed = report;
      this.list.items = causesOf(report);
      this.list.select(cause => cause.key === key);
    }
    return this.list;
  }
}
