// Lookups as a whole, and what HTTP and TLS say, in a simulated cluster.
import assert from 'node:assert/strict';
import {spawnSync} from 'node:child_process';
import {test} from 'node:test';
import {explainEvidence} from '../../src/view/explain.ts';
import {needs, save, tcpdump} from '../capture/read.js';
import {gather} from '../input/folder.js';
import {join} from '../packet/build.js';
import {alert, clientHello, query, response, sized} from '../packet/messages.js';
import {ACK, DNS6, explain, MS, SECOND, WEB, way} from './network.js';
import {get, Resolving, say} from './resolver.js';

const GOOD = {A: ['10.96.0.10'], AAAA: []};
const NONE = {A: 'NXDOMAIN', AAAA: 'NXDOMAIN'};
const SECOND_SERVER = {target: '10.96.0.11:53', server: '10.244.2.8:53'};
const PATH = ['shop.test.team.svc.k8s.lan', 'shop.test.svc.k8s.lan', 'shop.test.k8s.lan', 'shop.test.corp.example'];

function filesOf(act) {
  const network = new Resolving();
  act(network);
  return network.files();
}

const connectionsOf = async (act, convert = files => files) => (await explain(convert(filesOf(act)))).connections;
const told = connections =>
  connections.map(({findings}) => findings.map(({severity, code}) => `${severity} ${code}`).join());

async function timelinesOf(act) {
  const report = await explainEvidence(await gather(filesOf(act)));
  return report.ids.map(id =>
    JSON.stringify(report.connection(id).timeline(), (key, value) =>
      key === 'hop' || key === 'packet' ? undefined : value,
    ),
  );
}

function search(network) {
  for (const name of PATH) {
    network.resolve(name, NONE);
    network.now += 10 * MS;
  }
  network.resolve('shop.test', GOOD);
}

const FAULT = 'fault dns-failed';
const CASES = {
  'A and AAAA': [[''], network => network.resolve('shop.test', GOOD)],
  'a name that does not exist': [[''], network => network.resolve('shop.test', NONE)],
  'a failed AAAA beside a good A': [[''], network => network.resolve('shop.test', {...GOOD, AAAA: 'SERVFAIL'})],
  'a failed AAAA from another socket, before or after a good A': [
    ['', '', '', ''],
    network => {
      network.resolve('shop.test', {AAAA: 'SERVFAIL'});
      network.resolve('shop.test', {A: GOOD.A});
      network.now += 5 * SECOND;
      network.resolve('shop.test', {A: GOOD.A});
      network.resolve('shop.test', {AAAA: 'REFUSED'});
    },
  ],
  'a failed A beside an AAAA with only an alias': [
    [FAULT],
    network => network.resolve('shop.test', {A: 'SERVFAIL', AAAA: ['cdn']}),
  ],
  'a refusal that a second server makes good': [
    ['', ''],
    network => {
      network.resolve('shop.test', {A: 'REFUSED'});
      network.resolve('shop.test', {A: GOOD.A}, network.socket(SECOND_SERVER));
    },
  ],
  'a failure, and then a second server that knows no such name': [
    ['', ''],
    network => {
      network.resolve('shop.test', {A: 'SERVFAIL'});
      network.resolve('shop.test', {A: 'NXDOMAIN'}, network.socket(SECOND_SERVER));
    },
  ],
  'two servers that fail': [
    [FAULT, FAULT],
    network => {
      network.resolve('shop.test', {A: 'REFUSED'});
      network.resolve('shop.test', {A: 'SERVFAIL'}, network.socket(SECOND_SERVER));
    },
  ],
  'a failure between two good lookups': [
    ['', FAULT, ''],
    network => {
      network.resolve('shop.test', GOOD);
      network.resolve('shop.test', {A: 'SERVFAIL', AAAA: 'SERVFAIL'});
      network.now += 2 * SECOND;
      network.resolve('shop.test', GOOD);
    },
  ],
  "a failure beside another name's and another client's success": [
    [FAULT, '', ''],
    network => {
      network.resolve('www.shop.test', {A: 'SERVFAIL'});
      network.resolve('www.mail.test', GOOD);
      network.resolve('www.shop.test', GOOD, network.socket({client: '10.244.1.6'}));
    },
  ],
  'names that only start alike': [
    ['', ''],
    network => {
      network.resolve('www.shop.test', NONE);
      network.resolve('www.mail.test', GOOD);
    },
  ],
  'a failed reverse lookup': [
    ['note dns-failed'],
    network => network.resolve('1.0.3.10.in-addr.arpa', {PTR: 'SERVFAIL'}),
  ],
  'a search path': [Array(5).fill('note dns-search-path'), search],
  'a search that passes a failing domain': [
    Array(2).fill('note dns-search-path'),
    network => {
      network.resolve('shop.test.corp.example', {A: 'SERVFAIL', AAAA: 'SERVFAIL'});
      network.resolve('shop.test', GOOD);
    },
  ],
};

const printedBy = print => files =>
  Object.fromEntries(
    Object.entries(files).flatMap(([name, bytes]) =>
      name === 'a/veth1.pcap' ? [['a/veth1.txt', print(save(bytes))]] : [],
    ),
  );
const byTcpdump = flags => printedBy(file => tcpdump(file, flags));
const byTshark = printedBy(file => spawnSync('tshark', ['-n', '-r', file]).stdout.toString());

for (const [name, [expected, act]] of Object.entries(CASES)) {
  test(name, async () => assert.deepEqual(told(await connectionsOf(act)), expected));
  test(`${name}, in text`, needs('tcpdump'), async () => {
    for (const flags of ['-nn', '-nnvv'])
      assert.deepEqual(told(await connectionsOf(act, byTcpdump(flags))), expected, flags);
  });
}

test('a search names what it tried and what that cost, also while another thread makes the same', async () => {
  const connections = await connectionsOf(network => {
    for (const name of [...PATH, 'shop.test']) {
      const answers = [network.socket(), network.socket()].map(flow => network.query(flow, name));
      for (const answer of answers) answer(name === 'shop.test' ? GOOD.A : 'NXDOMAIN');
      network.now += 10 * MS;
    }
  });
  assert.equal(connections.length, 10);
  for (const {
    findings: [{message, fix}],
  } of connections) {
    assert.match(
      message,
      new RegExp(`^Before shop.test, .* 4 names in vain, which cost 43\\.\\d ms: ${PATH.join(', ')}\\.$`),
    );
    assert.match(fix, /"shop\.test\.".*ndots to 1/);
  }
});

test('a truncated answer and its retry over TCP are one lookup, which the next connection shows', async () => {
  const act = network => {
    network.resolve('shop.test', {A: 'truncated'});
    network.resolveOverTcp('shop.test', GOOD.A);
    network.flow(way(WEB)).open();
  };
  const [cut, retry] = await connectionsOf(act);
  const question = {name: 'shop.test', type: 'A', result: 'NOERROR'};
  assert.deepEqual(cut.dns, {queries: [{...question, addresses: [], truncated: true}]});
  assert.deepEqual(retry.dns, {queries: [{...question, addresses: GOOD.A}]});
  const timelines = await timelinesOf(act);
  assert.match(timelines[0], /A shop.test: truncated; the lookup got A shop.test from 10.96.0.10:53 over TCP/);
  assert.match(timelines[2], /shop.test is 10.96.0.10, said 10.96.0.10 [\d.]+ ms earlier; the lookup took/);
});

test('answers that share a TCP segment are judged together', async () => {
  const judged = (...answers) =>
    connectionsOf(network => {
      const flow = network.socket().open();
      for (const [id, [type]] of answers.entries()) say(flow, 'client', sized(query(id, 'shop.test', type)));
      say(flow, 'server', join(...answers.map(([type, said], id) => sized(response(id, 'shop.test', type, said)))));
      flow.close();
    });
  assert.deepEqual(told(await judged(['AAAA', 'SERVFAIL'], ['A', GOOD.A])), ['']);
  assert.deepEqual(told(await judged(['A', GOOD.A], ['AAAA', 'SERVFAIL'])), ['']);
  assert.deepEqual(told(await judged(['AAAA', 'SERVFAIL'], ['A', 'SERVFAIL'])), [FAULT]);
  assert.deepEqual(told(await judged(['A', 'SERVFAIL'], ['AAAA', []])), [FAULT]);
});

test('lookups over IPv6', async () => {
  const connections = await connectionsOf(network => {
    const socket = () => network.socket({...DNS6, client: '[fd00::15]'});
    network.resolve('mail.test', {A: 'SERVFAIL', AAAA: 'SERVFAIL'}, socket());
    network.resolve(PATH[0], NONE, socket());
    network.resolve('shop.test', {A: 'SERVFAIL', AAAA: ['fd00::7']}, socket());
  });
  assert.deepEqual(told(connections), [FAULT, 'note dns-search-path', 'note dns-search-path']);
  assert.match(connections[0].findings[0].message, /mail\.test got no address: \[fd00::27\]:53 answered SERVFAIL/);
  assert.deepEqual(connections[2].dns.queries[1].addresses, ['fd00::7']);
});

/** As captured with `-s 80`, which leaves room for a name of 20 letters. */
const cutShort = files =>
  Object.fromEntries(
    Object.entries(files).map(([name, bytes]) => {
      const parts = [bytes.subarray(0, 24)];
      for (let at = 24; at < bytes.length; at += 16 + bytes.readUInt32LE(at + 8)) {
        const record = Buffer.from(bytes.subarray(at, at + 16 + Math.min(80, bytes.readUInt32LE(at + 8))));
        record.writeUInt32LE(record.length - 16, 8);
        parts.push(record);
      }
      return [name, Buffer.concat(parts)];
    }),
  );

test('names that the capture cuts off give no false failure, and no false count', async () => {
  const resolved = said => connectionsOf(network => network.resolve(PATH[0], said), cutShort);
  assert.deepEqual(told(await resolved({...GOOD, AAAA: 'SERVFAIL'})), ['']);
  assert.deepEqual(told(await resolved({A: 'SERVFAIL', AAAA: 'SERVFAIL'})), [FAULT]);
  const [{findings}] = await connectionsOf(search, cutShort);
  assert.match(findings[0].message, /more than 1 name in vain.*: shop.test.k8s.lan, and what the capture cuts off\.$/);
});

test('the same from text', needs('tcpdump'), async () => {
  const act = network => {
    network.resolve('shop.test', {A: 'truncated'});
    network.resolveOverTcp('shop.test', GOOD.A);
  };
  const [bytes, text] = [await connectionsOf(act), await connectionsOf(act, byTcpdump('-nn'))];
  assert.deepEqual(
    text.map(({dns}) => dns),
    bytes.map(({dns}) => dns),
  );
});

for (const [said, deed] of [
  [undefined, 'is not seen to answer'],
  ['REFUSED', 'answered REFUSED'],
]) {
  test(`a forwarder's upstream that ${deed} is named, and not the one for another name`, async () => {
    const [{findings}] = await connectionsOf(network => {
      const onward = target =>
        network.socket({client: '10.244.2.7', target, server: target, nodes: ['b'], pod: 9}, ends =>
          way(ends).slice(0, 1),
        );
      const answer = network.query(network.socket(), 'www.shop.test');
      network.query(onward('203.0.113.8:53'), 'www.mail.test');
      const answerOnward = network.query(onward('203.0.113.9:5300'), 'www.shop.test');
      if (said) {
        answerOnward(said);
        answer('SERVFAIL');
      }
      network.now += 3 * SECOND;
      network.resolve('other.test', GOOD);
    });
    assert.deepEqual(
      findings.map(({code}) => code),
      ['dns-failed'],
    );
    assert.match(findings[0].message, new RegExp(`on to 203.0.113.9:5300, which ${deed}\\.$`));
  });
}

test('a socket that asks thousands of questions keeps its failure, and few others', async () => {
  const [{dns, findings}] = await connectionsOf(network => {
    const flow = network.socket();
    for (let index = 0; index < 1500; index++) {
      const said = index === 700 ? {A: 'SERVFAIL', AAAA: []} : index === 300 ? {...GOOD, AAAA: 'SERVFAIL'} : GOOD;
      network.resolve(`host${index}.test`, said, flow);
    }
  });
  assert.deepEqual([dns.queries.length, dns.omitted], [64, 2936]);
  assert.match(findings.map(({message}) => message).join(), /^The lookup of host700.test got no address/);
});

function browse(network) {
  const flow = network.flow(way({...WEB, server: '10.244.2.7:80'})).open();
  get(flow, '/cart?token=secret', 200);
  get(flow, '/pay?card=secret', 503);
  get(flow, '/', 200);
  flow.close();
}

function assertBrowsed([{http, findings}], label) {
  assert.deepEqual(http, {method: 'GET', path: '/cart?…', requests: 3, statuses: {200: 2, 503: 1}}, label);
  assert.match(findings[0].message, /answered 503 to GET \/pay\?…\. It gave a 5xx in 1 of its 3 answers\.$/, label);
}

test('statuses are counted over a keep-alive connection, and URLs keep their secrets', async () => {
  assertBrowsed(await connectionsOf(browse));
});

test("the same from tcpdump's text", needs('tcpdump'), async () => {
  for (const flags of ['-nn', '-nnv', '-nnA', '-nnqA', '-nnX'])
    assertBrowsed(await connectionsOf(browse, byTcpdump(flags)), flags);
});

test('a status that is sent again counts once', async () => {
  const [{http}] = await connectionsOf(network => {
    const flow = network.flow(way(WEB)).open();
    say(flow, 'client', 'GET / HTTP/1.1\r\n\r\n');
    say(flow, 'server', 'HTTP/1.1 500 No\r\n\r\n', {reach: 2});
    network.now += 300 * MS;
    say(flow, 'server', 'HTTP/1.1 500 No\r\n\r\n');
    flow.close();
  });
  assert.deepEqual(http.statuses, {500: 1});
});

test('a request that the client gives up on is noted, unless the captures only missed its answer', async () => {
  const closedAfterWait = isAnswered =>
    connectionsOf(network => {
      const flow = network.flow(way(WEB)).open();
      say(flow, 'client', 'GET / HTTP/1.1\r\n\r\n');
      flow.segment('server', ACK);
      if (isAnswered) say(flow, 'server', 'HTTP/1.1 204 None\r\n\r\n', {taps: []});
      network.now += 3 * SECOND;
      flow.close();
    });
  const [{findings}] = await closedAfterWait(false);
  assert.match(findings[0].message, /had not answered it when the client closed, 3\.00\d s later/);
  assert.deepEqual(told(await closedAfterWait(true)), ['']);
});

function greet(network) {
  const flow = network.flow(way({...WEB, target: '10.96.0.10:443'})).open();
  say(flow, 'client', clientHello('shop.test'));
  say(flow, 'server', alert(112));
  flow.close();
}

const GREETED = {serverName: 'shop.test', alert: {name: 'unrecognized_name', by: 'server'}};

test('a server name and an alert', async () => {
  assert.deepEqual((await connectionsOf(greet))[0].tls, GREETED);
});

test("DNS, HTTP and TLS in tshark's lines", needs('tshark'), async () => {
  const connections = await connectionsOf(network => {
    browse(network);
    greet(network);
    network.resolve('mail.test', {A: 'SERVFAIL'});
    network.resolve('shop.test', {...GOOD, AAAA: 'SERVFAIL'});
  }, byTshark);
  assertBrowsed(connections);
  assert.deepEqual(connections[1].tls.alert, GREETED.alert);
  assert.deepEqual(told(connections.slice(2)), [FAULT, '', '']);
});
