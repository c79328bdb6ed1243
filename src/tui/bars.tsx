import {Box, Text} from 'ink';
import type {ReactNode} from 'react';
import {counted, grouped, printable} from '../base/words.ts';
import {BINDINGS, type Hint} from './keys.ts';
import {type Ui, VIEWS} from './ui.ts';

type Props = {readonly ui: Ui; readonly width: number};

const ALWAYS: readonly Hint[] = [
  ['help', 'help'],
  ['quit', 'quit'],
];

function Tally({ui, width}: Props): ReactNode {
  const {shown, whole, live, frozen} = ui;
  if (!shown || !whole) return null;
  const faulty = shown.stories.reduce((sum, story) => sum + (story.hasFault ? story.members.length : 0), 0);
  const warnings = whole.evidence.problems.length;
  const state = live && <Text color={frozen ? 'yellow' : 'green'}>{frozen ? 'FROZEN ' : 'LIVE '}</Text>;
  if (width < 120 && ui.opened.length > 0) return state;
  const part = shown === whole ? '' : `${grouped(shown.ids.length)} of `;
  return (
    <Text>
      {state}
      {warnings > 0 && <Text color="yellow">{counted(warnings, 'warning')}, </Text>}
      {part && width < 120 ? part + grouped(whole.ids.length) : part + counted(whole.ids.length, 'connection')}
      {faulty > 0 && <Text color="red">, {grouped(faulty)} faulty</Text>}
    </Text>
  );
}

/** The views, or the way to the open page, and how many connections there are. */
export function TopBar({ui, width}: Props): ReactNode {
  const trail = ui.opened.map(({title}) => ` › ${printable(title)}`).join('');
  const tabs = VIEWS.map((name, index) =>
    (trail || (ui.filter && width < 120)) && index !== ui.view ? null : (
      <Text key={name} inverse={index === ui.view} bold={index === ui.view}>
        {index === ui.view ? `[${name}]` : ` ${name} `}
      </Text>
    ),
  );
  return (
    <Box justifyContent="space-between" columnGap={1} height={1} overflowY="hidden">
      <Text wrap="truncate">
        {tabs}
        {trail || <Text dimColor> {ui.page?.title}</Text>}
        {ui.filter && <Text color="yellow"> /{printable(ui.filter)}</Text>}
      </Text>
      <Box flexShrink={0}>
        <Tally ui={ui} width={width} />
      </Box>
    </Box>
  );
}

/** As many of the keys that matter now as fit, and always those for help and to quit. */
function Keys({ui, width}: Props): ReactNode {
  const lengthOf = (hints: readonly Hint[]): number =>
    hints.reduce((sum, [action, meaning]) => sum + BINDINGS[action].shown.length + meaning.length + 3, -1);
  const hints = ui.hints();
  while (hints.length > 0 && lengthOf([...hints, ...ALWAYS]) > width) hints.pop();
  return (
    <Text wrap="truncate">
      {[...hints, ...ALWAYS].map(([action, meaning], index) => (
        <Text key={action}>
          {index === 0 ? ' ' : '  '}
          <Text color="cyan" bold>
            {BINDINGS[action].shown}
          </Text>{' '}
          {meaning}
        </Text>
      ))}
    </Text>
  );
}

function Progress({ui, width}: Props): ReactNode {
  if (ui.live) return <Text> Waiting for packets…</Text>;
  const length = Math.max(0, Math.min(40, width - 28));
  const done = Math.round(Math.min(1, ui.progress) * length);
  return (
    <Text wrap="truncate">
      {' Reading the captures '}
      <Text color="cyan">{'█'.repeat(done)}</Text>
      <Text dimColor>{'░'.repeat(length - done)}</Text> {Math.floor(ui.progress * 100)}%
    </Text>
  );
}

export function BottomBar({ui, width}: Props): ReactNode {
  if (!ui.prompt) {
    return (
      <>
        {!ui.shown && <Progress ui={ui} width={width} />}
        <Keys ui={ui} width={width} />
      </>
    );
  }
  const {before, after, error} = ui.prompt;
  return (
    <>
      <Text color={error ? 'red' : undefined} dimColor={!error}>
        {printable(error ?? 'Enter applies, Esc cancels. Such as: fault, service web, port 53 and not udp')}
      </Text>
      <Text wrap="truncate-start">
        /{printable(before)}▏{printable(after)}
      </Text>
    </>
  );
}
