/** Tells one build of the package from another. scripts/bundle.js puts a hash in its place. */
export const BUILD_ID: string = 'unhashed';
