import {writeFileSync} from 'node:fs';
import {resolve} from 'node:path';
import {after} from 'node:test';
import {pathToFileURL} from 'node:url';
import {chromium} from 'playwright-core';
import {htmlOf} from '../../src/output/html/page.ts';
import {enter} from '../input/folder.js';
import {PATIENCE_MS, pathOf} from '../support/namespaces.js';

const executablePath = pathOf('chromium');
export const IN_BROWSER = {skip: !executablePath && 'needs chromium'};

let launched;
after(async () => (await launched)?.close());

/** Writes the report's page, and returns its address. */
export function saved(report, room) {
  const source = htmlOf(report, room);
  enter({});
  writeFileSync('page.html', source);
  return pathToFileURL(resolve('page.html')).href;
}

/** Offline, and with scripts off unless the options say otherwise. */
export async function newTab(t, options) {
  launched ??= chromium.launch({executablePath, timeout: PATIENCE_MS});
  const viewport = {width: 1024, height: 768};
  const page = await (await launched).newPage({offline: true, javaScriptEnabled: false, viewport, ...options});
  page.setDefaultTimeout(PATIENCE_MS);
  t.after(() => page.close());
  return page;
}

export async function open(t, report, room) {
  const page = await newTab(t);
  await page.goto(saved(report, room));
  return page;
}

export const unfoldAll = page =>
  page.locator('details').evaluateAll(all => {
    for (const details of all) details.open = true;
  });

/** The texts that reach beyond the window, or beyond a box that clips or scrolls. */
export const cutOff = page =>
  page.evaluate(() => {
    const [texts, range, cut] = [document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), new Range(), []];
    while (texts.nextNode()) {
      range.selectNode(texts.currentNode);
      const {left, right, width} = range.getBoundingClientRect();
      if (width > 0 && (left < -1 || right > innerWidth + 1)) cut.push(texts.currentNode.data);
    }
    for (const box of document.querySelectorAll('body :not(svg, svg *)'))
      if (getComputedStyle(box).overflowX !== 'visible' && box.scrollWidth > box.clientWidth + 1)
        cut.push(box.textContent);
    return cut;
  });
