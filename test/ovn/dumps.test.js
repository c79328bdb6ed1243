import assert from 'node:assert/strict';
import {readFileSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';
import fc from 'fast-check';
import {mapOf, setOf} from '../../src/dumps/ovn/records.ts';
import {readDumps} from '../../src/dumps/read-dumps.ts';
import {emptyNode} from '../../src/model/node.ts';
import {filesOf, gather, plain, problemsOf, ROOT} from '../input/folder.js';

const RUNS = {seed: Number(process.env.FUZZ_SEED ?? 1), numRuns: Number(process.env.FUZZ_RUNS ?? 150)};
const FILES = filesOf('test/fixtures/ovn');
const OWN = Object.keys(FILES).filter(name => /^ovn-[ns]bctl/.test(name));
const SESSION = readFileSync(join(ROOT, 'test/fixtures/ovn-nbctl-23.03.txt'), 'utf8');
const NODE = {'n1/ip-route.txt': 'default via 10.0.0.1 dev eth0\n'};

function read(lines) {
  const node = emptyNode('n1');
  const problems = readDumps(node, [{file: 'dump.txt', firstLine: 1, lines}]);
  return {ovn: node.ovn, problems};
}

async function rowsIn(files) {
  const evidence = await gather({...NODE, ...files});
  assert.deepEqual(problemsOf(evidence), []);
  assert.deepEqual([...evidence.cluster.nodes.keys()], ['n1']);
  return evidence.cluster.nodes.get('n1').ovn;
}

test("a terminal log of ovn-nbctl's commands gives the same rows from summaries as from lists", async () => {
  const {vips, nats, acls, ports} = await rowsIn({'log.txt': SESSION});
  const twice = rows => [...rows, ...rows].sort();
  assert.deepEqual(
    vips
      .map(({name, protocol, address, port, backends}) => `${name} ${protocol} ${address} ${port} ${backends.length}`)
      .sort(),
    twice(['a 6 1.1.1.1 80 2', 'a 6 fd02::1 80 1', 'b undefined 1.1.1.2 null 1']),
  );
  assert.deepEqual(
    nats.map(({type, external, logical}) => `${type} ${external} ${logical}`).sort(),
    ['dnat_and_snat 1.2.3.4 10.0.0.1', 'snat 1.2.3.5 10.0.0.0/24', 'snat fd01::1 fd00::/64'].flatMap(row => [
      row,
      row,
      row,
    ]),
  );
  assert.deepEqual(
    acls
      .map(
        ({name, direction, match, action, isAfterBalancing}) =>
          `${name} ${direction} ${match} ${action} ${isAfterBalancing}`,
      )
      .sort(),
    twice(['undefined from-lport ip4 drop true', 'x to-lport ip4 && outport == "p" reject false']),
  );
  assert.deepEqual(plain(ports), [{of: 'switch', datapath: 's', name: 'p', addresses: ['10.244.1.5', 'fd00::5']}]);
});

test('a name that lb-list has cut short is no name', async () => {
  const {vips} = await rowsIn({'lb.txt': FILES['ovn-nbctl-lb-list.txt']});
  assert.deepEqual(
    vips.map(({name}) => name),
    Array(7).fill(undefined),
  );
  assert.deepEqual(vips.find(({address}) => address === '10.96.0.174').backends, []);
});

test("an sos report's files are read, and an empty list is no complaint", async () => {
  const folder = 'sosreport-n1-2026-01-01-abcdefg/sos_commands';
  const evidence = await gather({
    [`${folder}/networking/ip_route_show_table_all`]: NODE['n1/ip-route.txt'],
    [`${folder}/ovn_central/ovn-nbctl_--no-leader-only_list_ACL`]: FILES['ovn-nbctl-list-acl.txt'],
    [`${folder}/ovn_central/ovn-nbctl_list_NAT`]: '',
    [`${folder}/ovn_central/ovn-nbctl_list_Meter`]: '_uuid : 5caa6100-73f6-4814-89af-fede80cd3407\nunit : pktps\n',
    [`${folder}/ovn_central/ovn-sbctl_lflow-list`]: `${FILES['ovn-sbctl-lflow-list.txt']}`.replace(/uuid=\w+, /g, ''),
    'ovn-nbctl-list-address_set.txt': '',
  });
  assert.deepEqual(problemsOf(evidence), []);
  const [{ovn}] = evidence.cluster.nodes.values();
  assert.equal(ovn.acls.length, 7);
  assert.equal(ovn.flows.length, `${FILES['ovn-sbctl-lflow-list.txt']}`.match(/uuid=/g).length);
  assert.ok(ovn.flows.every(({cookie}) => cookie === undefined));
});

test('CRLF, indentation, a prompt and prose change no row', async () => {
  for (const name of OWN) {
    const text = `${FILES[name]}`;
    const clean = plain(await rowsIn({'a.txt': text}));
    const command = name.includes('sbctl') ? 'ovn-sbctl --uuid lflow-list' : 'ovn-nbctl show';
    for (const pasted of [
      text.replaceAll('\n', '\r\n'),
      `Here is what we have:\n\n${text.replace(/^/gm, '    ')}\nDoes that look wrong?\n`,
      `$ kubectl exec -n ovn ovnkube-db-0 -- ${command}\n${text}`,
    ])
      assert.deepEqual(plain(await rowsIn({'a.txt': pasted})), clean, `${name}: ${pasted.slice(0, 30)}`);
  }
});

test("a logical flow is read behind grep's prefix, and before a remark", async () => {
  const line = `${FILES['ovn-sbctl-lflow-list.txt']}`.split('\n').find(each => each.includes('0x68967f7b'));
  const {flows} = await rowsIn({'a.txt': `908:${line}\n`, 'b.txt': `${line}   <-- this one\n`});
  assert.deepEqual(
    flows.map(({cookie, actions}) => [cookie, actions]),
    Array(2).fill([0x68967f7b, 'reg8[17] = 1; next;']),
  );
});

test('sets and maps are read back as they were written', () => {
  const word = fc.string({unit: fc.constantFrom(...'ab1 ,="\\{}[]:'), maxLength: 8});
  const quote = text => (/^[ab]+$/.test(text) ? text : JSON.stringify(text));
  fc.assert(
    fc.property(fc.uniqueArray(fc.tuple(word, word), {selector: ([key]) => key}), pairs => {
      assert.deepEqual(
        [...mapOf(`{${pairs.map(pair => pair.map(quote).join('=')).join(', ')}}`)],
        pairs.map(pair => [...pair]),
      );
      assert.deepEqual(setOf(`[${pairs.flat().map(quote).join(', ')}]`), pairs.flat());
    }),
    RUNS,
  );
});

test('a dump with lines cut or left out gives no logical flow or ACL that the whole one lacks', () => {
  const gists = ({flows = [], acls = []} = {}) =>
    [...flows, ...acls].map(({priority, match, stage, direction}) => `${stage ?? direction} ${priority} ${match}`);
  const damage = fc.array(fc.tuple(fc.nat(), fc.nat()), {minLength: 1, maxLength: 4});
  fc.assert(
    fc.property(fc.constantFrom(...OWN), damage, (name, cuts) => {
      const whole = `${FILES[name]}`.split('\n').slice(0, 60);
      const lines = [...whole];
      for (const [line, column] of cuts) {
        const text = lines[line % lines.length];
        // A number that has lost its last digits is still a number.
        lines[line % lines.length] = text.slice(0, column % (text.length + 1)).replace(/^(priority|direction)\b.*/, '');
      }
      const {ovn, problems} = read(lines);
      const known = new Set(gists(read(`${FILES[name]}`.split('\n').slice(0, 80)).ovn));
      assert.deepEqual(
        gists(ovn).filter(gist => !known.has(gist)),
        [],
      );
      for (const {line} of problems) assert.ok(line >= 1 && line <= lines.length);
    }),
    RUNS,
  );
});
