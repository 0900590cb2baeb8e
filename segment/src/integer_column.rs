//! Reads one column of a table of integers, by its name, whatever else the file holds.

use std::sync::Arc;

use iorec_schema::table::Column;
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::DataType;
use parquet::errors::ParquetError;
use parquet::schema::types::ColumnDescriptor;

use crate::levels;
use crate::row_group::{Pages, RowGroup};

/// One column of a row group.
pub struct IntegerColumn<T: DataType> {
    /// The cells that are not NULL.
    pub values: Vec<T::T>,
    /// For each row of a nullable column, 0 if its cell is NULL. Rows beyond the end are NULL too.
    levels: Vec<u8>,
    nullable: bool,
    taken: usize,
}

impl<T: DataType<T: Copy>> IntegerColumn<T> {
    /// A nullable column that the file lacks is NULL throughout: an older release wrote the file.
    pub fn read(group: &RowGroup, column: &Column) -> Result<Self, ParquetError> {
        let Column { name, nullable, .. } = *column;
        let mut cells = Self { values: Vec::new(), levels: Vec::new(), nullable, taken: 0 };
        let Some(index) = position(group, name) else {
            return if nullable { Ok(cells) } else { Err(missing(name)) };
        };
        let stored = group.metadata.schema_descr().column(index);
        if stored.physical_type() != T::get_physical_type() || stored.max_rep_level() > 0 {
            return Err(ParquetError::General(format!("its column {name} has the wrong type")));
        }
        let rows = group.rows();
        let (mut pages, mut present) = (group.pages(index)?, rows);
        if stored.max_def_level() > 0 {
            (cells.levels, pages) = levels::split(pages, rows)?;
            present = levels::count_values(&cells.levels);
        }
        let required = ColumnDescriptor::new(stored.self_type_ptr(), 0, 0, stored.path().clone());
        let pages = Box::new(Pages(pages.into_iter()));
        let mut reader = ColumnReaderImpl::<T>::new(Arc::new(required), pages);
        if reader.read_records(present, None, None, &mut cells.values)?.1 != present {
            return Err(ParquetError::General("it holds an invalid row count".into()));
        }
        if nullable {
            // A file that declares the column as required has no levels for it.
            cells.levels.resize(rows, 1);
        } else if present != rows {
            return Err(ParquetError::General(format!("its column {name} holds a NULL")));
        }
        Ok(cells)
    }

    /// A cell for each row.
    pub fn into_cells(self) -> impl Iterator<Item = Option<T::T>> {
        let mut values = self.values.into_iter();
        let levels = self.levels.into_iter().chain(std::iter::repeat(u8::from(!self.nullable)));
        levels.map(move |level| if level == 0 { None } else { values.next() })
    }

    /// Of a nullable column: for each row, 0 if its cell is NULL and otherwise 1. It is empty if all are.
    pub fn levels(&self) -> &[u8] {
        if self.values.is_empty() { &[] } else { &self.levels }
    }

    /// The next cell that is not NULL, for a row that has one.
    #[inline(always)]
    pub fn take_if(&mut self, is_present: bool) -> Option<T::T> {
        if !is_present {
            return None;
        }
        self.taken += 1;
        self.values.get(self.taken - 1).copied()
    }
}

/// Fails if the file lacks the column, even though it is nullable.
pub fn require(group: &RowGroup, name: &str) -> Result<(), ParquetError> {
    position(group, name).map(drop).ok_or_else(|| missing(name))
}

/// By the whole path, as a field within an unknown column may have the same name.
fn position(group: &RowGroup, name: &str) -> Option<usize> {
    let columns = group.metadata.schema_descr().columns();
    columns.iter().position(|column| column.path().parts() == [name])
}

fn missing(name: &str) -> ParquetError {
    ParquetError::General(format!("no column {name}"))
}
