-- The tables of the Python, TypeScript and Java examples. The gateway creates halfway_fence itself.

-- The producer's: an order takes each step, such as placed or paid, once.
CREATE TABLE order_steps (
  seq bigint GENERATED ALWAYS AS IDENTITY,
  order_id text NOT NULL,
  step text NOT NULL,
  PRIMARY KEY (order_id, step)
);

-- The consumer's, which would be in a database of its own. A repeated message would show here as a second row.
CREATE TABLE timeline (
  seq bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  order_id text NOT NULL,
  step text NOT NULL
);

CREATE TABLE consumed (message_id text PRIMARY KEY);
