//! Columns from Python, as Arrow's arrays, and the values in those.

use std::iter;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi};
use arrow_array::ffi_stream::ArrayStreamReader;
use arrow_array::types::*;
use arrow_array::{
    Array, ArrayReader, ArrayRef, Float32Array, Float64Array, Int64Array, LargeStringArray,
    TimestampSecondArray, UInt64Array, make_array,
};
use arrow_schema::{ArrowError, DataType, TimeUnit};
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyList, PyMemoryView};

use crate::fault::Fault;

/// NumPy's `NaT`.
const NO_TIME: i64 = i64::MIN;

/// One column, or a table as a column of structures.
pub struct Chunks {
    pub kind: DataType,
    pub arrays: Box<dyn Iterator<Item = Result<ArrayRef, ArrowError>> + Send>,
}

impl Chunks {
    /// Takes what `_arrays.column` gives.
    pub fn of(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        if object.hasattr("__arrow_c_stream__")? {
            let capsule = object.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
            let stream = capsule.pointer_checked(Some(c"arrow_array_stream"))?;
            // SAFETY: A capsule of that name holds a stream, which its consumer moves out.
            let reader = unsafe { ArrayStreamReader::from_raw(stream.cast().as_ptr()) };
            let reader = reader.map_err(Fault::invalid)?;
            return Ok(Self { kind: reader.field().data_type().clone(), arrays: Box::new(reader) });
        }
        let array = if object.hasattr("__arrow_c_array__")? {
            of_capsules(object.call_method0("__arrow_c_array__")?.extract()?)?
        } else if let Ok(list) = object.cast::<PyList>() {
            Arc::new(
                list.iter().map(|item| spelled(&item)).collect::<PyResult<LargeStringArray>>()?,
            )
        } else if object.is_instance_of::<PyMemoryView>() {
            of_numbers(object)?
        } else {
            of_times(object)?
        };
        Ok(Self { kind: array.data_type().clone(), arrays: Box::new(iter::once(Ok(array))) })
    }
}

fn of_capsules(
    (schema, array): (Bound<'_, PyCapsule>, Bound<'_, PyCapsule>),
) -> PyResult<ArrayRef> {
    let schema = schema.pointer_checked(Some(c"arrow_schema"))?.cast::<FFI_ArrowSchema>();
    let array = array.pointer_checked(Some(c"arrow_array"))?.cast();
    // SAFETY: Capsules of these names hold those, and live until this returns.
    let data = unsafe { from_ffi(FFI_ArrowArray::from_raw(array.as_ptr()), schema.as_ref()) };
    Ok(make_array(data.map_err(Fault::invalid)?))
}

fn of_numbers(view: &Bound<'_, PyAny>) -> PyResult<ArrayRef> {
    let py = view.py();
    Ok(match view.getattr("format")?.extract::<String>()?.as_str() {
        "f" => Arc::new(Float32Array::from(PyBuffer::get(view)?.to_vec(py)? as Vec<f32>)),
        "d" => Arc::new(Float64Array::from(PyBuffer::get(view)?.to_vec(py)? as Vec<f64>)),
        "L" | "Q" => Arc::new(UInt64Array::from(PyBuffer::get(view)?.to_vec(py)? as Vec<u64>)),
        _ => Arc::new(Int64Array::from(PyBuffer::get(view)?.to_vec(py)? as Vec<i64>)),
    })
}

fn of_times(times: &Bound<'_, PyAny>) -> PyResult<ArrayRef> {
    let (seconds, are_days): (PyBuffer<i64>, bool) = times.extract()?;
    let seconds =
        seconds.to_vec(times.py())?.into_iter().map(|time| (time != NO_TIME).then_some(time));
    Ok(if are_days {
        let milliseconds = seconds.map(|time| Some(time?.saturating_mul(1000)));
        Arc::new(arrow_array::Date64Array::from_iter(milliseconds))
    } else {
        Arc::new(TimestampSecondArray::from_iter(seconds))
    })
}

/// As it would stand in a CSV file.
fn spelled(item: &Bound<'_, PyAny>) -> PyResult<Option<String>> {
    if let Ok(bytes) = item.cast::<pyo3::types::PyBytes>() {
        let text = str::from_utf8(bytes.as_bytes());
        return Ok(Some(
            text.map_err(|_| Fault::new("BadDataError", format!("{item} is not UTF-8")))?.into(),
        ));
    }
    let mut text = item.str()?.to_str()?.to_owned();
    // As Arrow's and Parquet's flags are spelled.
    if item.is_instance_of::<pyo3::types::PyBool>() {
        text.make_ascii_lowercase();
    }
    let is_missing = match &*text {
        "None" => item.is_none(),
        "nan" | "<NA>" | "NaT" => !item.is_instance_of::<pyo3::types::PyString>(),
        _ => false,
    };
    Ok((!is_missing).then_some(text))
}

pub enum Scalar<'a> {
    Null,
    Flag(bool),
    /// Units and decimals.
    Number(i128, u8),
    Float(f64),
    Float32(f32),
    Text(&'a str),
    Binary(&'a [u8]),
    Uuid(&'a [u8; 16]),
    Day(i64),
    Instant(i64),
    LocalTime(i64),
}

type Scalars<'a> = Box<dyn Fn(usize) -> Scalar<'a> + 'a>;

/// A function from a row to its value.
pub fn scalars<'a>(array: &'a dyn Array) -> Result<Scalars<'a>, String> {
    macro_rules! each {
        ($typed:expr, $convert:expr) => {{
            let (typed, convert) = ($typed, $convert);
            Box::new(
                move |row| {
                    if typed.is_null(row) { Scalar::Null } else { convert(typed.value(row)) }
                },
            )
        }};
    }
    macro_rules! numbers {
        ($type:ty, $decimals:expr) => {{
            let decimals = $decimals as u8;
            each!(array.as_primitive::<$type>(), move |units| Scalar::Number(
                i128::from(units),
                decimals
            ))
        }};
    }
    macro_rules! times {
        ($type:ty, $per_second:expr, $zone:expr) => {{
            let kind = if $zone.is_some() { Scalar::Instant } else { Scalar::LocalTime };
            each!(array.as_primitive::<$type>(), move |ticks: i64| kind(
                ticks.div_euclid($per_second)
            ))
        }};
    }
    Ok(match array.data_type() {
        DataType::Null => Box::new(|_| Scalar::Null),
        DataType::Boolean => each!(array.as_boolean(), Scalar::Flag),
        DataType::Int8 => numbers!(Int8Type, 0),
        DataType::Int16 => numbers!(Int16Type, 0),
        DataType::Int32 => numbers!(Int32Type, 0),
        DataType::Int64 => numbers!(Int64Type, 0),
        DataType::UInt8 => numbers!(UInt8Type, 0),
        DataType::UInt16 => numbers!(UInt16Type, 0),
        DataType::UInt32 => numbers!(UInt32Type, 0),
        DataType::UInt64 => numbers!(UInt64Type, 0),
        DataType::Decimal32(_, scale @ 0..) => numbers!(Decimal32Type, *scale),
        DataType::Decimal64(_, scale @ 0..) => numbers!(Decimal64Type, *scale),
        DataType::Decimal128(_, scale @ 0..) => numbers!(Decimal128Type, *scale),
        DataType::Float32 => each!(array.as_primitive::<Float32Type>(), Scalar::Float32),
        DataType::Float64 => each!(array.as_primitive::<Float64Type>(), Scalar::Float),
        DataType::Utf8 => each!(array.as_string::<i32>(), Scalar::Text),
        DataType::LargeUtf8 => each!(array.as_string::<i64>(), Scalar::Text),
        DataType::Utf8View => each!(array.as_string_view(), Scalar::Text),
        DataType::Binary => each!(array.as_binary::<i32>(), Scalar::Binary),
        DataType::LargeBinary => each!(array.as_binary::<i64>(), Scalar::Binary),
        DataType::BinaryView => each!(array.as_binary_view(), Scalar::Binary),
        DataType::FixedSizeBinary(_) => each!(array.as_fixed_size_binary(), |bytes: &'a [u8]| {
            bytes.as_array().map_or(Scalar::Binary(bytes), Scalar::Uuid)
        }),
        DataType::Date32 => {
            each!(array.as_primitive::<Date32Type>(), |days: i32| Scalar::Day(days.into()))
        }
        DataType::Date64 => each!(array.as_primitive::<Date64Type>(), |ms: i64| Scalar::Day(
            ms.div_euclid(86_400_000)
        )),
        DataType::Timestamp(TimeUnit::Second, zone) => times!(TimestampSecondType, 1, zone),
        DataType::Timestamp(TimeUnit::Millisecond, zone) => {
            times!(TimestampMillisecondType, 1000, zone)
        }
        DataType::Timestamp(TimeUnit::Microsecond, zone) => {
            times!(TimestampMicrosecondType, 1_000_000, zone)
        }
        DataType::Timestamp(TimeUnit::Nanosecond, zone) => {
            times!(TimestampNanosecondType, 1_000_000_000, zone)
        }
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let (key, value) = (scalars(dictionary.keys())?, scalars(dictionary.values())?);
            Box::new(move |row| match key(row) {
                Scalar::Number(index, _) => value(index as usize),
                _ => Scalar::Null,
            })
        }
        other => return Err(format!("a column of the type {other} cannot be read")),
    })
}
