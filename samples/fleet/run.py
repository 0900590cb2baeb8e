"""Runs a Spark SQL file over a Parquet export of ioquery, and prints the answer as CSV."""

import argparse
import csv
import re
import sys
from datetime import date
from pathlib import Path

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import col

TABLE_REFERENCE = re.compile(
    r"\b(?:from|join)\s+(io|requests|events|vfs|vfs_histogram|throttle|writeback|journal|blame"
    r"|summaries|triggers|loss|devices|segments)\b"
)


def open_table(spark: SparkSession, folder: str, first: date, last: date) -> DataFrame:
    # Hosts may have been exported by versions with different columns.
    rows = spark.read.option("mergeSchema", "true").parquet(folder)
    return rows.where(col("date").between(first.isoformat(), last.isoformat()))


def query_export(
    spark: SparkSession, export: str, sql: str, first: date = date.min, last: date = date.max
) -> DataFrame:
    spark.conf.set("spark.sql.session.timeZone", "UTC")
    # Otherwise a host named 007 becomes the number 7.
    spark.conf.set("spark.sql.sources.partitionColumnTypeInference.enabled", "false")
    # Listing a fleet's files is slow, so only the tables that the query names are opened.
    for table in set(TABLE_REFERENCE.findall(re.sub("--.*", "", sql).lower())):
        open_table(spark, f"{export}/{table}", first, last).createOrReplaceTempView(table)
    return spark.sql(sql)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "export", help="the folder, or a URL that this Spark can read, such as s3a://BUCKET/PREFIX"
    )
    parser.add_argument("query", type=Path, help="a file of Spark SQL")
    parser.add_argument("--first-date", type=date.fromisoformat, default=date.min, help="YYYY-MM-DD, in UTC")
    parser.add_argument("--last-date", type=date.fromisoformat, default=date.max, help="YYYY-MM-DD, in UTC")
    options = parser.parse_args()
    try:
        sql = options.query.read_text()
    except OSError as error:
        parser.error(str(error))

    spark = SparkSession.builder.appName(f"iorec {options.query.stem}").getOrCreate()
    try:
        answer = query_export(spark, options.export, sql, options.first_date, options.last_date)
    except AnalysisException as error:
        is_absent = error.getCondition() == "PATH_NOT_FOUND"
        sys.exit(f"{error}\nAn export has no folder for a table without rows." if is_absent else str(error))
    output = csv.writer(sys.stdout, lineterminator="\n")
    output.writerow(answer.columns)
    output.writerows(answer.toLocalIterator())


if __name__ == "__main__":
    main()
