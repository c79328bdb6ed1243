import {diceOf} from './dice.js';
import {planTrial} from './trial.js';

/** A probe has one TTL and no size, and rules that draw at random give no one answer to compare. */
const UNPROBED = /\b(ttl|hl|hoplimit|length|statistic|numgen|jhash|symhash)\b|--(ttl|hl)-|--random|--to-ports \d+-/;

const isRule = line => /^-A /.test(line) || (/\bcounter\b| vmap /.test(line) && !/^chain /.test(line));
const isEntry = line => /^(add (?!list-set)|route (add default|replace)|rule add)/.test(line);

const SWAPS = [
  [/-j ACCEPT$/, '-j DROP'],
  [/-j (DROP|REJECT|RETURN)$/, '-j ACCEPT'],
  [/-j (MARK|CONNMARK) .*/, '-j DROP'],
  [/\bcounter comment .*/, 'counter drop'],
  [/ (accept|return)$/, ' drop'],
  [/ (drop|reject)$/, ' accept'],
  [/\b80\b(?!-)/, '443'],
  [/\b8080\b(?!-)/, '80'],
  [/\beth0\b/, 'wan0'],
  [/ ! -/, ' -'],
  [/ != /, ' '],
];

/** Each changes the lines in place, or returns false. */
const EDITS = [
  (lines, at) => lines.splice(at, 1),
  (lines, at) => isRule(lines[at]) && isRule(lines[at + 1]) && lines.splice(at, 2, lines[at + 1], lines[at]),
  (lines, at, dice) => {
    const inNat = lines.slice(0, at).findLast(line => line.startsWith('*')) === '*nat' && lines[at].startsWith('-A');
    const swap = dice.pick(SWAPS.filter(([from, to]) => from.test(lines[at]) && !(inNat && to === '-j DROP')));
    return isRule(lines[at]) && swap && lines.splice(at, 1, lines[at].replace(...swap));
  },
];

/** Two trials with the same flows, whose routers differ by two to eight edits: of rules, sets, routes or routing rules. */
export function planEdit(seed, flows) {
  const dice = diceOf(-seed);
  const trial = {...planTrial(seed, flows), turns: 2};
  const lines = trial.setup.split('\n').filter(line => !(isRule(line) && UNPROBED.test(line)));
  const edited = [...lines];
  for (let left = 2 + dice.below(7); left > 0; ) {
    const wanted = dice.percent(75) ? isRule : isEntry;
    const at = dice.pick(edited.flatMap((line, index) => (wanted(line) ? index : [])));
    if (at !== undefined && dice.pick(EDITS)(edited, at, dice)) left--;
  }
  // Half of the removals become additions.
  const setups = dice.percent(50) ? [lines, edited] : [edited, lines];
  return setups.map(setup => ({...trial, setup: setup.join('\n')}));
}
