import {formatPlace, type Place} from './problem.ts';

const TOP_FOLDER = /(?<=^|\/)([^/]{24,})(\.(?:tar\.\w+|tgz|tar|zip))\/\1\//;

/** Names the user's files for people: without the folder that all of them share. */
export class Paths {
  /** Empty, or with a slash at its end. */
  readonly folder: string;
  private readonly names: readonly string[];

  constructor(files: readonly string[] = []) {
    let folder = files[0] ?? '';
    do folder = folder.slice(0, folder.slice(0, -1).lastIndexOf('/') + 1);
    while (!files.every(file => file.startsWith(folder)));
    this.folder = folder === '/' ? '' : folder;
    this.names = [...new Set(files)].map(file => this.file(file));
  }

  file(file: string): string {
    return file.startsWith(this.folder) ? file.slice(this.folder.length) : file;
  }

  /** An archive's top folder that only repeats its name is left out. */
  cite({file, line}: Place): string {
    return formatPlace({file: this.file(file).replace(TOP_FOLDER, '$1$2/…/'), line});
  }

  /** The same for the files that a sentence names. */
  within(text: string): string {
    if (this.folder === '') return text;
    const startsWithName = (rest: string): boolean => this.names.some(name => rest.startsWith(name));
    return text.split(this.folder).reduce((done, rest) => done + (startsWithName(rest) ? '' : this.folder) + rest);
  }
}
