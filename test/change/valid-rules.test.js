// The random rules that test/differential loads into the kernel are all valid, so none may be turned away as a change.
import assert from 'node:assert/strict';
import {test} from 'node:test';
import {quote} from 'shell-quote';
import {Proposal} from '../../src/input/change/proposal.ts';
import {diceOf} from '../differential/dice.js';
import {INTERFACES, networkOf} from '../differential/network.js';
import {randomIpsets} from '../differential/random-ipsets.js';
import {randomTable, TABLES} from '../differential/random-iptables.js';
import {randomNftTable} from '../differential/random-nftables.js';
import {readNode} from '../dumps/model.js';

const EMPTY = `$ nft list ruleset\n$ ip link\n${INTERFACES.map((name, at) => `${at + 2}: ${name}: <UP> mtu 1500\n`).join('')}`;

function nftCommands(common, family) {
  const [declared, rules] = [[`add table ${family} trial`], []];
  let chain;
  for (const line of randomNftTable(common, family).slice(1)) {
    chain = /^chain (\S+)/.exec(line)?.[1] ?? chain;
    if (/^(?:set|map) /.test(line)) declared.push(line.replace(' ', ` ${family} trial `));
    else if (line.startsWith('chain ')) declared.push(`add chain ${family} trial ${chain}`);
    else if (line.startsWith('type ')) declared.push(`${declared.pop()} { ${line} }`);
    else if (line.length > 1) rules.push(`add rule ${family} trial ${chain} ${line}`);
  }
  return [...declared, ...rules].map(command => quote(['nft', command]));
}

const iptablesCommands = (common, tool) =>
  Object.keys(TABLES).flatMap(table =>
    randomTable(common, table)
      .slice(1, -1)
      .map(line => `${tool} -t ${table} ${line.replace(/^:(\S+) - .*/, '-N $1').replace(/^:(\S+ \S+) .*/, '-P $1')}`),
  );

test('every valid rule is taken, and stands in the model', () => {
  const turnedAway = [];
  for (let seed = 1; seed <= Number(process.env.SEEDS ?? 12); seed++) {
    const dice = diceOf(seed);
    const common = {
      dice,
      net: networkOf(dice.pick([4, 6])),
      untracks: true,
      zones: true,
      proxies: true,
      editsHeaders: true,
    };
    const [ip, tool] = common.net.family === 4 ? ['ip', 'iptables-nft'] : ['ip6', 'ip6tables-nft'];
    const commands = [
      ...randomIpsets(dice, common.net).map(line => `ipset -exist ${line}`),
      ...iptablesCommands(common, tool),
      ...nftCommands(common, dice.pick(['inet', ip])),
    ];
    const {cluster, node} = readNode(EMPTY);
    for (const command of commands) {
      try {
        new Proposal([command]).applyTo(cluster.nodes);
      } catch (error) {
        turnedAway.push(error.message);
      }
    }
    const rules = node.rules.tables.flatMap(({chains}) => [...chains.values()].flatMap(chain => chain.rules));
    if (turnedAway.length === 0)
      assert.equal(rules.length, commands.filter(command => / -A |add rule /.test(command)).length);
  }
  assert.equal(turnedAway.join('\n'), '');
});
