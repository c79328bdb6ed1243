// Random commands are run in a namespace and tried on its model. After each, the two must agree. SEEDS=40 runs more.
import assert from 'node:assert/strict';
import {test} from 'node:test';
import {applyChange} from '../../src/dumps/change/apply.ts';
import {Refusal} from '../../src/dumps/change/change.ts';
import {reasonOf} from '../../src/dumps/rules/steps.ts';
import {readScript} from '../../src/input/change/script.ts';
import {diceOf} from '../differential/dice.js';
import {readNode} from '../dumps/model.js';
import {Lab, lacking} from '../support/namespaces.js';
import {TOOLS} from './random-commands.js';
import {stateOf} from './state.js';

const SEEDS = Number(process.env.SEEDS ?? 1);
const COMMANDS = 60;
const skip = lacking('bridge', 'nft', 'iptables-nft', 'ipset');

/** Undefined where hopline says that it cannot tell. Such a command is then not run either. */
function tried(node, command) {
  const [{words, place}] = readScript([command], 'change', 1);
  try {
    applyChange({node, words, text: words.join(' '), place});
    return {command, state: stateOf(node)};
  } catch (error) {
    const why = reasonOf(error);
    return error instanceof Refusal ? {command, refusal: why, state: stateOf(node)} : undefined;
  }
}

function trial(lab, name, {setup, dumps, command}, dice) {
  const dump = dumps.map(each => `echo '$ ${each}'; ${each}`).join('; ');
  // The kernel notes a new carrier a moment later, or when it is asked for that link.
  const settled = dumps.includes('ip neigh')
    ? `for d in e0 p0 e1 p1; do ip link show $d >/dev/null; done; ${dump}`
    : dump;
  lab.add(name);
  const {node} = readNode(lab.sh(name, `${setup}; ${settled}`));
  const steps = dice.times(COMMANDS, COMMANDS, () => tried(node, command(dice).replace(/ +/g, ' '))).filter(Boolean);
  let before = [];
  for (const [at, step] of steps.entries()) {
    const output = lab.sh(
      name,
      `if said=$( { ${step.command}; } 2>&1); then echo; else echo failed $said; fi; ${settled}`,
    );
    const [failure] = output.split('\n', 1);
    const state = stateOf(readNode(output.slice(failure.length + 1)).node);
    const only = (lines, others) => lines.filter(line => !others.includes(line)).join('\n  ');
    const story = `${name}, command ${at}: ${step.command}\nkernel: ${failure}\n  ${only(state, step.state)}\nmodel: ${step.refusal}\n  ${only(step.state, state)}\ngone:\n  ${only(before, state)}`;
    assert.ok(Boolean(step.refusal) === Boolean(failure) && state.join() === step.state.join(), story);
    before = state;
  }
  return steps;
}

for (const [tool, commands] of Object.entries(TOOLS)) {
  test(`${tool}: the model changes as the kernel does, and refuses what it refuses`, {skip}, async t => {
    const lab = new Lab();
    t.after(() => lab.destroy());
    const steps = [];
    for (let seed = 1; seed <= SEEDS; seed++)
      await t.test(`seed ${seed}`, () => steps.push(...trial(lab, `seed${seed}`, commands, diceOf(seed))));
    const refused = steps.filter(({refusal}) => refusal).length;
    t.diagnostic(`${tool}: of ${SEEDS * COMMANDS}, ${steps.length - refused} applied and ${refused} refused`);
    assert.ok(refused > 0 && steps.length - refused > (SEEDS * COMMANDS) / 10);
  });
}
