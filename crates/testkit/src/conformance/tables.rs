//! The metadata tables. Columns are named as the catalog names them, since a store may keep others beside them.

use futures::future::join_all;
use tidemark_model::{Cell, Mutation, TableId};

use super::Case;

const FIRST: &[u8] = b"metric_meta";
const SECOND: &[u8] = b"tagv_meta";

impl Case<'_> {
    fn row(&self, suffix: &[u8]) -> Vec<u8> {
        [self.prefix.as_bytes(), suffix].concat()
    }

    async fn values(&self, id: TableId, row: &[u8]) -> Vec<Vec<u8>> {
        self.store().table(id).get(&[row]).await.unwrap().remove(0).into_iter().map(|cell| cell.value).collect()
    }

    /// Removes the run's rows, which the catalog could not read.
    async fn clean(&self, id: TableId) {
        let cells = self.store().table(id).scan(&self.row(b""), Some(&self.row(b"\xFF\xFF")), 99).await.unwrap();
        let removals: Vec<_> =
            cells.into_iter().map(|Cell { row, column, .. }| Mutation { row, column, value: None }).collect();
        self.store().table(id).apply(&removals).await.unwrap();
    }
}

/// Cells are sorted by row and column, scans count rows, and the tables do not mix.
pub async fn keep_cells_in_order(case: &Case<'_>) {
    let rows = [&b"a"[..], b"a\0", b"b", b"\xFF"].map(|suffix| case.row(suffix));
    let change = |row: usize, column: &[u8], value: Option<u8>| Mutation {
        row: rows[row].clone(),
        column: column.to_vec(),
        value: value.map(|byte| vec![byte]),
    };
    let values = |cells: Vec<Cell>| cells.into_iter().flat_map(|cell| cell.value).collect::<Vec<u8>>();
    for id in TableId::ALL {
        let table = || case.store().table(id);
        let scan = async |start: &[u8], end: Option<&[u8]>, max_rows| {
            values(table().scan(start, end, max_rows).await.unwrap())
        };
        assert_eq!(case.values(id, &rows[0]).await.len(), 0, "{id:?} sees another table's cells");
        let first = [(3, FIRST, 5), (0, SECOND, 2), (2, FIRST, 9), (1, SECOND, 3), (0, FIRST, 9), (3, SECOND, 9)];
        table().apply(&first.map(|(row, column, value)| change(row, column, Some(value)))).await.unwrap();
        let second =
            [change(0, FIRST, Some(1)), change(2, FIRST, None), change(3, SECOND, None), change(1, FIRST, None)];
        table().apply(&second).await.unwrap();
        table().apply(&[]).await.unwrap();
        case.always(async || {
            let got = table().get(&[&rows[3], &rows[2], &rows[0]]).await.unwrap();
            assert_eq!((&got[2][1].row, &got[2][1].column[..]), (&rows[0], SECOND));
            assert!(got[2][1].written_ms > super::T * 1000, "{:?}", got[2][1]);
            assert_eq!(got.into_iter().map(values).collect::<Vec<_>>(), [vec![5], vec![], vec![1, 2]]);
            assert_eq!(scan(&rows[0], Some(&rows[3]), 99).await, [1, 2, 3]);
            assert_eq!(scan(&rows[0], None, 1).await, [1, 2]);
            assert_eq!(scan(&rows[1], None, 2).await, [3, 5], "an emptied row does not count");
            assert_eq!(scan(&rows[0], Some(&rows[0]), 99).await, [0; 0]);
        })
        .await;
        table().apply(&[change(2, FIRST, Some(4))]).await.unwrap();
        assert_eq!(case.values(id, &rows[2]).await, [[4]], "a removed cell can be set again");
    }
    for id in TableId::ALL {
        case.clean(id).await;
    }
}

/// Of several callers that expect the same content, exactly one succeeds.
pub async fn compare_and_set_atomically(case: &Case<'_>) {
    let row = case.row(b"contested");
    for id in TableId::ALL {
        let set = async |expected: Option<&[u8]>, value: u8| {
            case.store().table(id).compare_and_set(&row, FIRST, expected, &[value]).await.unwrap()
        };
        assert!(!set(Some(b"x"), 0).await);
        let won = join_all((0..4).map(|value| set(None, value))).await;
        assert_eq!(won.iter().filter(|&&won| won).count(), 1);
        let winner = won.iter().position(|&won| won).unwrap() as u8;
        assert!(!set(Some(&[winner + 1]), 8).await);
        assert!(set(Some(&[winner]), 9).await);
        case.always(async || assert_eq!(case.values(id, &row).await, [[9]])).await;
        case.clean(id).await;
    }
}

/// Increments start from zero, and none is lost.
pub async fn count_atomically(case: &Case<'_>) {
    let (id, a, b) = (TableId::SeriesMeta, case.row(b"a"), case.row(b"b"));
    let add = async |amounts: &[(&[u8], i64)]| case.store().table(id).increment(b"ts_ctr", amounts).await.unwrap();
    assert_eq!(add(&[(&b, 1 << 40), (&a, -2)]).await, [1 << 40, -2]);
    let one = [(&a[..], 1)];
    let mut sums = join_all((0..5).map(|_| add(&one))).await.concat();
    sums.sort_unstable();
    assert_eq!(sums, [-1, 0, 1, 2, 3]);
    case.always(async || assert_eq!(case.values(id, &a).await, [3_i64.to_be_bytes()])).await;
    case.clean(id).await;
}
