"""The usual ways in which programs print numbers: pairs, dicts, tables, trees and progress bars."""
