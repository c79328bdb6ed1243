/**
 * `{...object, ...fields}`, for hot paths where `object` lacks one of the fields. V8 then gives each result of a spread a
 * shape of its own, which is slow to make, to collect and to read from.
 */
export const extended = <const Base extends object, const Fields extends object>(
  object: Base,
  fields: Fields,
): Base & Fields => Object.assign({}, object, fields);
