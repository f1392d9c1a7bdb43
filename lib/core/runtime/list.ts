export interface Linked<T> {
  previous: T | undefined;
  next: T | undefined;
}

/** A queue whose members carry their own links, so that any of 100,000 can leave in constant time. */
export class List<T extends Linked<T>> {
  first: T | undefined;
  last: T | undefined;
  size = 0;

  push(item: T): void {
    item.previous = this.last;
    if (this.last) this.last.next = item;
    else this.first = item;
    this.last = item;
    this.size++;
  }

  remove(item: T): void {
    if (item.previous) item.previous.next = item.next;
    else this.first = item.next;
    if (item.next) item.next.previous = item.previous;
    else this.last = item.previous;
    item.previous = item.next = undefined;
    this.size--;
  }

  find(matches: (item: T) => boolean): T | undefined {
    let item = this.first;
    while (item && !matches(item)) item = item.next;
    return item;
  }

  /** A copy, which is safe to walk while members leave. */
  toArray(): T[] {
    const items: T[] = [];
    for (let item = this.first; item; item = item.next) items.push(item);
    return items;
  }
}
