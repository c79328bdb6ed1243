import {closeSync, mkdirSync, openSync, writeFileSync} from 'node:fs';
import {join, posix} from 'node:path';
import {Parser, type ReadEntry} from 'tar';
import {OWNER_ONLY} from '../../base/draft.ts';
import {namespaceFolder} from '../../input/manifest.ts';

const MOST_FILES = 50_000;
const IN_NAMESPACE = /\/namespaces\/([\w-][\w.-]*)\/[^/]+$/;

/**
 * Writes the regular files of a node's archive into `folder`, under their last name alone, or that of a namespace before it.
 * A node that is being debugged is not trusted: no path, link, mode or owner of its choosing reaches the disk.
 */
export async function unpack(archive: AsyncIterable<Buffer>, folder: string, mostBytes: number): Promise<void> {
  let bytes = 0;
  let files = 0;
  let complete = false;
  const parser = new Parser({strict: true, filter: (_, entry) => (entry as ReadEntry).type === 'File'});
  parser.on('entry', (entry: ReadEntry) => {
    bytes += entry.size;
    if (bytes > mostBytes || ++files > MOST_FILES) throw new Error('the node sent more than the size limit allows');
    const name = posix.basename(entry.path).replace(/^\.|[\\\p{Cc}]/gu, '_');
    const namespace = IN_NAMESPACE.exec(entry.path)?.[1];
    const home = namespace ? join(folder, namespaceFolder(namespace)) : folder;
    mkdirSync(home, {recursive: true, mode: OWNER_ONLY.folder});
    const file = openSync(join(home, name), 'wx', OWNER_ONLY.file);
    entry.on('data', chunk => writeFileSync(file, chunk)).on('end', () => closeSync(file));
  });
  parser.on('eof', () => {
    complete = true;
  });
  // The parser works within `write`, so that its errors, and those of the handlers above, are thrown from there.
  for await (const chunk of archive) parser.write(chunk);
  if (!complete) throw new Error('the connection ended before all files had arrived');
}
