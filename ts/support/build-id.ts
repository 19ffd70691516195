/** Identifies a build of the package. scripts/bundle/build-id.js replaces the value with a hash of the compiled code. */
export const BUILD_ID: string = 'unhashed';
