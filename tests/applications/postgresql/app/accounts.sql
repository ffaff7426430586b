-- SPDX-License-Identifier: BSD-3-Clause
-- pgbench's rows at scale 1, with one account in a hundred: emulation is slow to insert them all.
INSERT INTO pgbench_branches VALUES (1, 0);
INSERT INTO pgbench_tellers SELECT n, 1, 0 FROM generate_series(1, 10) AS n;
INSERT INTO pgbench_accounts SELECT n, 1, 0, '' FROM generate_series(1, 100000, 100) AS n;
ALTER TABLE pgbench_accounts ADD PRIMARY KEY (aid);
