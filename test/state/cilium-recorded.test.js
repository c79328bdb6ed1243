import assert from 'node:assert/strict';
import {test} from 'node:test';
import {hasAddress} from '../../src/model/addresses.ts';
import {labelsOf} from '../../src/model/cilium/identities.ts';
import {endpointAt, frontendAt, frontendsTo, ipcacheEntry} from '../../src/model/cilium/lookup.ts';
import {modeOf} from '../../src/model/cilium/mode.ts';
import {unmodelledOf} from '../../src/model/cilium/unmodelled.ts';
import {ownersOf} from '../../src/model/topology/owners.ts';
import {gather, plain, problemsOf} from '../input/folder.js';
import {recorded} from './cilium-agents.js';

const TEXT = /^(?!cilium-bpf-policy-get\.txt).*\.txt$/;

async function read(files) {
  const evidence = await gather(
    Object.fromEntries(Object.entries(files).map(([name, text]) => [`node1/${name}`, text])),
  );
  const node = evidence.cluster.nodes.get('node1');
  return {...evidence, node, cilium: node.cilium, told: problemsOf(evidence)};
}

async function readQuietly(files) {
  const result = await read(files);
  assert.deepEqual(result.told, []);
  return result;
}

const inOrder = (rows, ...without) =>
  plain(rows)
    .map(row =>
      JSON.stringify(
        Object.entries(row)
          .filter(([key]) => !without.includes(key))
          .sort(),
      ),
    )
    .sort();
const settingsOf = cilium => plain(Object.entries(modeOf(cilium)).filter(([, shown]) => shown?.value !== undefined));
const rowsOf = ({policies}, ...without) =>
  [...policies].map(([id, {all, whole}]) => [id, whole, inOrder(all, ...without)]);

for (const version of ['1.17', '1.19']) {
  const files = only => recorded(version, {only});

  test(`all that an agent prints is read without a word, and its text is cited: ${version}`, async () => {
    const {cilium, node} = await readQuietly(files(/./));
    const tables = [...Object.values(cilium).filter(part => part?.all), ...cilium.policies.values()];
    assert.ok(tables.length >= 14);
    for (const {whole, place} of tables)
      assert.deepEqual([whole, /(?<!policy-get)\.txt$/.test(place.file)], [true, true]);
    assert.deepEqual([...unmodelledOf(node)], []);
    assert.equal(cilium.rules.length, 6);
  });

  test(`JSON says what the text does: ${version}`, async () => {
    const text = (await readQuietly(files(TEXT))).cilium;
    const json = (await readQuietly(files(/\.json$|^ip-addr|^cilium-config.txt/))).cilium;
    for (const table of ['lb', 'backends', 'reverseNat', 'ipcache', 'localAddresses', 'nat']) {
      assert.ok(text[table].all.length > 0);
      assert.deepEqual(inOrder(json[table].all), inOrder(text[table].all), table);
    }
    assert.deepEqual(inOrder(json.ct.all), inOrder(text.ct.all));
    assert.deepEqual(inOrder(json.services.all, 'service', 'flags'), inOrder(text.services.all, 'flags'));
    assert.deepEqual(inOrder(json.metrics.all, 'packets'), inOrder(text.metrics.all, 'packets'));
    assert.deepEqual(plain(json.identities), plain(text.identities));
    assert.deepEqual(plain(json.endpoints), plain(text.endpoints));
    assert.deepEqual(rowsOf(json), rowsOf(text));
    assert.deepEqual(settingsOf(json), settingsOf(text));
  });

  test(`a row of JSON is cited by its own line: ${version}`, async () => {
    const texts = files(/\.json$/);
    const {cilium} = await readQuietly(texts);
    const lineAt = ({file, line}) => texts[file.replace('node1/', '')].split('\n')[line - 1];
    for (const {address, port, slots} of cilium.lb.all)
      for (const {slot, place} of slots)
        assert.match(lineAt(place), new RegExp(`"${address}:${port}/.* \\(${slot}\\)"`));
    for (const {id, place} of cilium.reverseNat.all) assert.match(lineAt(place), new RegExp(`"${id}":`));
    for (const {identity, place} of [...cilium.policies.values()].flatMap(({all}) => all))
      assert.match(lineAt({...place, line: place.line + 2}), new RegExp(`"Identity": ${identity},`));
  });

  test(`a policy map with labels has the rows of that with numbers: ${version}`, async () => {
    const labelled = await readQuietly(files(/policy-get.txt|identity-list.txt/));
    assert.deepEqual(rowsOf(labelled.cilium, 'labels'), rowsOf((await readQuietly(files(TEXT))).cilium));
  });

  test(`the settings alone do not contradict the status: ${version}`, async () => {
    const status = modeOf((await readQuietly(files(/status.txt/))).cilium);
    for (const source of [/config.txt/, /configmap|ipcache-list.txt/]) {
      const settings = settingsOf((await readQuietly(files(source))).cilium).filter(([name]) => status[name]);
      assert.ok(settings.length >= 4);
      for (const [name, {value}] of settings) assert.deepEqual(value, plain(status[name].value), name);
    }
  });

  test(`the dumps are the same in one terminal log, and one after another: ${version}`, async () => {
    const texts = Object.entries(files(TEXT)).filter(([name]) => name !== 'tc-filter.txt');
    const commandOf = name =>
      name
        .replace('.txt', '')
        .replace('cilium-', 'cilium_dbg ')
        .replaceAll('-', ' ')
        .replace('_', '-')
        .replace(/lb (?!list)/, 'lb list --');
    const log = texts.map(([name, text]) => `$ kubectl -n kube-system exec ds/cilium -- ${commandOf(name)}\n${text}`);
    const apart = plain((await readQuietly(files(TEXT))).cilium);
    assert.deepEqual(plain((await readQuietly({log: log.join('')})).cilium), apart);
    assert.deepEqual(plain((await readQuietly({all: texts.map(([, text]) => text).join('')})).cilium), apart);
  });
}

test('the maps of a node with VXLAN and per-packet load balancing', async () => {
  const {cilium, cluster} = await readQuietly(recorded('1.17'));
  const {routing, hostRouting, masquerade, socketLb, version} = modeOf(cilium);
  assert.deepEqual(
    [routing, hostRouting, masquerade, socketLb, version].map(({value}) => value),
    ['vxlan', 'legacy', 'iptables', 'host', '1.17.6'],
  );
  const local = {address: '192.168.0.107', port: 30083, protocol: 6};
  assert.deepEqual(plain(frontendAt(cilium.lb, local)).flags, ['NodePort', 'Local', 'two-scopes']);
  assert.deepEqual([frontendAt(cilium.lb, local).count, frontendAt(cilium.lb, local, true).count], [0, 1]);
  assert.equal(frontendAt(cilium.services, local).service, 'default/local');
  assert.deepEqual(
    frontendsTo(cilium.lb, {address: '10.244.22.132', port: 8080, protocol: 6}).map(({address}) => address),
    ['10.96.0.50'],
  );
  const {id, device, pod, identity, enforcement} = endpointAt(cilium, '10.244.22.124');
  assert.deepEqual(
    [id, device, pod, identity, enforcement],
    [2317, 'lxca157e4abb950', 'default/locked', 2488, {ingress: 'disabled', egress: 'enabled'}],
  );
  assert.equal(labelsOf(cluster, 'node1', 2488)[0], 'k8s:app=locked');
  assert.deepEqual(
    ['198.51.100.7', '198.51.101.7', '10.244.22.124', 'fd00::1'].map(
      address => ipcacheEntry(cilium, address)?.identity,
    ),
    [16777217, 2, 2488, undefined],
  );
  assert.deepEqual(plain(cilium.policies.get(2317).all[4]), {
    ...{deny: false, direction: 'egress', identity: 16777217, protocol: 6, ports: {from: 8064, to: 8095}},
    ...{prefixLength: 19, proxyPort: 0, packets: 5},
  });
  assert.deepEqual(
    [...new Set(cilium.metrics.all.flatMap(({isDrop, reason}) => (isDrop ? reason : [])))],
    ['Policy denied'],
  );
});

test('monitor and Hubble tell of the same drops', async () => {
  const {cilium} = await readQuietly(recorded('1.17', {only: /monitor|hubble-observe.txt/}));
  const drops = from => cilium.events.filter(event => event.kind === 'drop' && event.from === from);
  const outline = ({detail, protocol, src, dst}) => [detail, protocol, src.identity, src.port, dst.identity, dst.port];
  assert.deepEqual(outline(drops('monitor')[0]), ['Policy denied', 6, 2488, 41204, 789, 8080]);
  assert.deepEqual(drops('hubble').map(outline), drops('monitor').map(outline));
  assert.deepEqual([drops('monitor')[0].dst.address, drops('hubble')[0].dst.name], ['10.244.22.51', 'default/near']);
});

test("without `ip addr`, the agent says which addresses are the node's", async () => {
  const {node, cluster} = await readQuietly(recorded('1.19', {only: /^cilium-.*txt/}));
  const addressesOf = device => node.interfaces.get(device).addresses.map(({prefix}) => prefix.address);
  assert.deepEqual([addressesOf('eth0')[0], addressesOf('cilium_host')], ['192.168.0.107', ['10.244.22.80']]);
  assert.equal(ownersOf(cluster).get('192.168.0.114'), 'node2');
  const bare = await readQuietly(recorded('1.19', {only: /bpf-endpoint-list.txt/}));
  assert.deepEqual([hasAddress(bare.node, '10.244.22.80'), hasAddress(bare.node, '10.244.22.24')], [true, false]);
});

test('a map that is cut, filtered or disputed proves no absence', async () => {
  const {'cilium-bpf-lb-list.txt': lb, 'cilium-bpf-ipcache-list.txt': ipcache, ...rest} = recorded('1.17');
  assert.equal((await readQuietly({lb: lb.split('\n').slice(0, 30).join('\n')})).cilium.lb.whole, false);
  assert.equal((await readQuietly({lb: lb.split('\n').slice(1).join('\n')})).cilium.lb.whole, false);
  assert.equal(
    (await readQuietly({log: `$ cilium-dbg bpf ipcache list | grep -v 78\n${ipcache}`})).cilium.ipcache.whole,
    false,
  );
  const torn = await read({ipcache: ipcache.slice(0, ipcache.lastIndexOf('tunnelendpoint'))});
  assert.deepEqual([torn.cilium.ipcache.whole, torn.told.length], [false, 1]);
  const two = await read({a: ipcache, b: ipcache.replace('identity=2488', 'identity=2489')});
  assert.match(two.told.join(), /^node1\/b:\d+: Cilium's ipcache differs from node1\/a:\d+; that one is followed/);
  assert.deepEqual([ipcacheEntry(two.cilium, '10.244.22.124').identity, two.cilium.ipcache.whole], [2488, false]);
  const policy = rest['cilium-bpf-policy-get-n.txt'].split('\n').slice(0, 6).join('\n');
  const cut = await readQuietly({policy, endpoints: rest['cilium-endpoint-list.txt']});
  assert.equal(cut.cilium.policies.get(1035).whole, false);
});

test('JSON that is cut is told as such, and a remark behind a label changes nothing', async () => {
  const files = recorded('1.17');
  for (const name of ['lb-list', 'ipcache-list', 'ct-list', 'policy-get']) {
    const {told} = await read({'ip-addr': files['ip-addr.txt'], cut: files[`cilium-bpf-${name}.json`].slice(0, 900)});
    assert.match(told.join(), /^node1\/cut:1: this JSON is cut or damaged/);
  }
  const list = files['cilium-endpoint-list.txt'];
  const remarked = list.replace('k8s:io.kubernetes.pod.namespace=default', '$&  <-- this one');
  assert.deepEqual(plain((await readQuietly({remarked})).cilium), plain((await readQuietly({list})).cilium));
});
