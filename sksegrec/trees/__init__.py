"""Multiresolution trees and region-adjacency graphs of images."""
