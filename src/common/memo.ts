/** Remembers a pure function's result for as long as its argument, a cached object, lives. */
export function memoize<K extends object, V>(compute: (key: K) => V): (key: K) => V {
  const results = new WeakMap<K, V>();
  return (key) => {
    if (!results.has(key)) results.set(key, compute(key));
    return results.get(key) as V;
  };
}

/** Remembers a pure function's result until the garbage collector finds that nobody holds it. For what takes much memory. */
export function memoizeWeakly<K, V extends object>(compute: (key: K) => V): (key: K) => V {
  const results = new Map<K, WeakRef<V>>();
  const collected = new FinalizationRegistry<K>((key) => {
    if (!results.get(key)?.deref()) results.delete(key);
  });
  return (key) => {
    let result = results.get(key)?.deref();
    if (!result) {
      result = compute(key);
      results.set(key, new WeakRef(result));
      collected.register(result, key);
    }
    return result;
  };
}
