/** A line of one of the user's files. `file` is the path as reached from the arguments; lines count from 1. */
export type Place = {readonly file: string; readonly line: number};

export const formatPlace = (place: Place): string => `${place.file}:${place.line}`;

/** Drops repeats, and everything but the file and line. */
export function distinctPlaces(places: Iterable<Place | null | undefined>): Place[] {
  const found = new Map<string, Place>();
  for (const place of places) if (place) found.set(formatPlace(place), {file: place.file, line: place.line});
  return [...found.values()];
}
