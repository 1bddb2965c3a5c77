// Package database has a family of kinds for each of PostgreSQL and MariaDB, in folders of their own. They share the package server.
package database
