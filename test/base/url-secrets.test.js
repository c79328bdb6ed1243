import assert from 'node:assert/strict';
import {test} from 'node:test';
import fc from 'fast-check';
import {publicTarget, withoutSecrets} from '../../src/base/url-secrets.ts';

test('a target keeps its host and path, and nothing else', () => {
  for (const [target, shown] of [
    ['/cart/items', '/cart/items'],
    ['/people/@ada/posts', '/people/@ada/posts'],
    ['http://shop.example:8080/@ada', 'http://shop.example:8080/@ada'],
    ['http://[fd00::1]:80/@ada', 'http://[fd00::1]:80/@ada'],
    ['shop.example:443', 'shop.example:443'],
    ['/login?token=tulip&next=/', '/login?…'],
    ['/login?mail=ada@shop.example&key=tulip', '/login?…'],
    ['/cart;jsessionid=tulip/items', '/cart;…'],
    ['/done#access_token=tulip', '/done#…'],
    ['/(S(tulip))/cart.aspx', '/…/cart.aspx'],
    ['/go/http%3A%2F%2Fada%3Atulip%40shop.example%2F%3Fkey%3Dtulip', '/go/http%3A%2F%2F…@shop.example%2F%3F…'],
    ['/go/http://ada:tulip@shop.example/', '/go/http://…@shop.example/'],
    ['http://tulip@shop.example/a', 'http://…@shop.example/a'],
    ['http://ada:1234@shop.example/a', 'http://…@shop.example/a'],
    ['http://ada:tu/l?i@p@shop.example/a?b', 'http://…@shop.example/a?…'],
    ['http://shop.example:80?mail=ada@x.example&key=tulip', 'http://shop.example:80?…'],
    ['ada:tulip@shop.example:443', '…@shop.example:443'],
  ]) {
    assert.equal(publicTarget(target), shown);
    assert.equal(publicTarget(shown), shown);
  }
});

test('wherever a capture cuts a target, no part of a secret shows', () => {
  const secret = fc.stringMatching(/^[QXZ7][QXZ7:@%=!-]{0,20}$/);
  const forms = [
    word => `http://ada:${word}@shop.example/cart`,
    word => `https://${word}@shop.example/cart`,
    word => `ada:${word}@shop.example:443`,
    ...[...'?#;'].map(mark => word => `/cart${mark}${word}`),
  ];
  const property = fc.property(secret, fc.constantFrom(...forms), fc.nat(60), (word, form, length) => {
    const target = form(word);
    assert.doesNotMatch(publicTarget(target.slice(0, length), length < target.length), /[QXZ7]/);
  });
  fc.assert(property, {seed: 1, numRuns: 2000});
});

test('in a line of text, only the URLs change', () => {
  for (const [line, shown = line] of [
    ['$ curl "https://ada:tulip@shop.example/a?b=tulip" -m 5', '$ curl "https://…@shop.example/a?…" -m 5'],
    ['$ curl web:80?key=tulip', '$ curl web:80?…'],
    ['< Location: /done#tulip', '< Location: /done#…'],
    ['length 40: HTTP: GET /a?tulip HTTP/1.1', 'length 40: HTTP: GET /a?… HTTP/1.1'],
    ['type filter hook input priority 0; policy accept;'],
    ['7: veth1@if3: <BROADCAST,UP> mtu 1500'],
    ['10.0.0.2.4000 > 10.0.0.1.53: 7+ A? shop.example. (30)'],
    ['ticket#12/node1;old/rules.txt is from node1'],
    ['ssh://192.0.2.1:22 is left out'],
  ]) {
    assert.equal(withoutSecrets(line), shown);
  }
});
